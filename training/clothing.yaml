# Clothing Co-Parsing on frozen features, for `sgr train` and `sgr compare`. It leaves out the short fine-tune.
# The graph is the default too: the built-in `clothing` hierarchy, plus edges from the training masks.
frozen: {epochs: 12, batch_size: 8, learning_rate: 8e-3, validate_every: 12}
