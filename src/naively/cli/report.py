"""`naively report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import TERMINAL, AllowMissing, LooseLabels, ModelFile, Target, Weight
from naively.cli.read_flags import with_reading
from naively.errors import SettingError
from naively.evaluation.cross_validation import score_files
from naively.evaluation.tag_files import score_tags
from naively.io.batch import Batch
from naively.io.dataset import open_for, restating, rows_of
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.spelling import Spelling
from naively.io.writers import write_bytes
from naively.model.persistence import load_model

Data = Annotated[
    list[Path] | None,
    typer.Argument(metavar="DATA", help="Labelled rows to score it on, best ones that it did not learn."),
]
Page = Annotated[
    Path, typer.Option("-o", "--output", metavar="FILE", help="The page to write, or - for standard output.")
]
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="The page's heading.")]


@with_reading
def command(
    model_file: ModelFile,
    data: Data = None,
    *,
    output: Page,
    title: Title = None,
    target: Target = None,
    weight: Weight = None,
    loose_labels: LooseLabels = False,
    allow_missing: AllowMissing = False,
    reading: ReadOptions,
) -> None:
    """Write one HTML page that shows a model, and with data how well it does.

    Example: naively report churn.nb test.csv -o report.html
    """
    # Matplotlib is slow to import, and the list of commands imports this module.
    from naively.explain.independence import MOST_ROWS
    from naively.report.findings import Findings, Mistakes, assumption_of
    from naively.report.novel_rows import novel_rows
    from naively.report.page import page
    from naively.report.tags import page as tag_page

    if not data and (target or weight or loose_labels or allow_missing or reading != ReadOptions()):
        raise SettingError(
            "The flags for reading data need data. Name a file after the model, or leave them out."
        )
    refuse_overwriting(output, [model_file, *(data or [])])
    model, findings = load_model(model_file, tags=True), None
    tags, metrics = model.settings.multi_label, None
    if data:
        with open_for(
            model,
            data,
            reading,
            labelled=True,
            target=target,
            weight=weight,
            allow_missing=allow_missing,
            passes=2,
            spelling=Spelling(model.counts.keys, True) if tags and loose_labels else None,
            feedback=TERMINAL,
        ) as files:
            if tags:
                metrics = score_tags(model, files)
            else:
                mistakes = Mistakes(model)
                scores = score_files(
                    model,
                    files,
                    loose_labels,
                    watch=lambda batch: mistakes.watcher(_without_folders(batch).where),
                )
                with restating(sample := files.source.sample(MOST_ROWS)):
                    rows, where = rows_of(model, sample), _without_folders(sample).where
                    assumption = assumption_of(model, rows, sample.labels, loose_labels)
                    novel = novel_rows(model, rows, sample.labels, where, loose_labels)
                say(*scores.notes())
                findings = Findings(scores, mistakes.worst, assumption, novel)
    write_bytes(output, (tag_page(model, metrics, title) if tags else page(model, findings, title)).encode())
    if str(output) != "-":
        say(f"Wrote the report to {output}.")


def _without_folders(batch: Batch) -> Batch:
    """A page is passed around, and a path tells of the machine that it was made on."""
    return replace(batch, places=[Path(place).name for place in batch.places])
