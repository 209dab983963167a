"""What Lightning's Trainer is given: the module and the datamodule."""
