"""`naively audit`."""

from naively.cli.messages import say
from naively.cli.options import TERMINAL, DataFiles, Escape, Output, To
from naively.cli.predict import Reasons
from naively.cli.read_flags import with_reading
from naively.cli.train_flags import Training, with_training
from naively.errors import SettingError
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.training_files import open_for_training
from naively.io.writers import writing
from naively.labelling.label_errors import audit_files
from naively.render.numbers import counted


@with_reading
@with_training
def command(
    data: DataFiles,
    output: Output = None,
    reasons: Reasons = 2,
    to: To = None,
    escape: Escape = True,
    *,
    training: Training,
    reading: ReadOptions,
) -> None:
    """List the rows whose labels are likely wrong, each judged by a model that never saw it.

    Example: naively audit tickets.csv --target team -o doubtful.csv
    """
    if training.settings.multi_label or training.settings.threshold:
        raise SettingError("audit needs one class a row. For the surest mistakes in tags, use report.")
    refuse_overwriting(output, data)
    with (
        writing(output, to, escape) as write,
        open_for_training(
            data, reading, training.settings, training.target, training.weight, TERMINAL, training.group
        ) as files,
    ):
        write(doubtful := audit_files(files, training.settings, reasons))
    say(f"Flagged {len(doubtful):,} of {counted(files.labelled, 'label')}, the most doubtful first.")
