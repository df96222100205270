"""Speed beside the peers, in one run and on the same input. Prints Markdown tables.

Usage: python benchmarks/speed.py [GROUP ...] [--data FOLDER]

The groups are tables, headline, shapes, ceiling, single, text, mail, commands, cold and memory. Some read
tables/*.csv.gz, texts/{imdb,banking77,trec}.*.jsonl.gz and mail/spamassassin.tar.xz from the
data folder, if one is given.
Install the peers with `pip install ".[bench]"`; one that is absent is left out, and named.
"""

import argparse
from pathlib import Path

from racing import cold, commands, headline, machine, shapes, tables, text

GROUPS = {
    "tables": tables.run,
    "headline": headline.run,
    "shapes": shapes.run,
    "ceiling": machine.ceiling,
    "single": headline.single,
    "text": text.run,
    "mail": text.mail,
    "commands": commands.run,
    "cold": cold.first_calls,
    "memory": cold.memory,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP")
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"no such group: {', '.join(unknown)}")
    print(machine.description())
    for name in options.groups or GROUPS:
        print(f"\n## {name}\n")
        GROUPS[name](options)


if __name__ == "__main__":
    main()
