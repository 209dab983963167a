"""Plain nn.Modules.

`forward(x, at)` gives outputs at the positions `at` (B, Q), or everywhere if it is None.
`accepts` lists the kinds of input that a model takes. Its constructor is given those of
`attention`, `inputs`, `in_size`, `out_size` and `causal` that it names.
"""

from attnlab.models.backbone import Backbone
from attnlab.models.findmax import FindMax
from attnlab.models.pool import Pool
from attnlab.models.select import select
from attnlab.models.tiny import Tiny

__all__ = ["Backbone", "FindMax", "Pool", "Tiny", "select"]
