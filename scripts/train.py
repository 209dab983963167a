"""The same as `attnlab train`."""

from attnlab.commands.main import run

if __name__ == "__main__":
    run("train")
