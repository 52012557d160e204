from ratecraft.pipeline.commands.init import write_description
from ratecraft.pipeline.competition.competition import load
from ratecraft.pipeline.competition.new_rows import read_rows, read_side
from ratecraft.pipeline.settings.description import Description

__all__ = ["Description", "load", "read_rows", "read_side", "write_description"]
