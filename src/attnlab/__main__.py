from attnlab.commands.main import run

run()
