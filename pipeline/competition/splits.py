"""Training and test files that a data set publishes in pairs, such as u1.base and u1.test."""

from ratecraft.pipeline.competition.source import Source
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.folder import Folder

SPLIT_SUFFIXES = {".base", ".train", ".test"}


def passed_over(source: Source) -> dict[str, str]:
    """Beside a file of all the ratings, the splits of them are used only if --split picks one."""
    files = {name: source.folder.file(name) for name in source.folder.tables}
    if not any(file.base in source.layout.whole_sets for file in files.values()):
        return {}
    splits = [name for name, file in files.items() if file.suffix in SPLIT_SUFFIXES]
    return dict.fromkeys(splits, "a published split, which --split picks")


def files(folder: Folder, split: str) -> tuple[str, str]:
    """The training and test files of a split such as ``u1``."""
    train = folder.called(f"{split}.base") or folder.called(f"{split}.train")
    test = folder.called(f"{split}.test")
    if not (train and test):
        splits = sorted(folder.stem(name) for name in folder.tables if name.endswith(".test"))
        there = f"Its splits are: {', '.join(splits)}." if splits else "It has no splits."
        raise UserError(f"{folder.name} has no split {split!r}. {there}")
    return train, test
