"""One process of a run on several devices: `python -m attnlab.runs.rank FOLDER PARENT_PID`."""

import sys

from attnlab.runs import signals
from attnlab.runs.startup import tune_process

if __name__ == "__main__":
    signals.serve(parent=int(sys.argv[2]))  # before the slow imports, so that a stop is never lost
    tune_process()

    from attnlab.runs import ranks
    from attnlab.runs.fit import train
    from attnlab.runs.folder import RunFolder

    folder = RunFolder(sys.argv[1])
    ranks.join(folder.settings())
    sys.exit(ranks.exit_code(train(folder)))
