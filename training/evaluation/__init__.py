"""`drapnet evaluate`: how a model does on labelled cases."""
