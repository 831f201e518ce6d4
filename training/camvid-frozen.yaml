# CamVid on frozen features, for `sgr compare`.
graph: camvid
frozen: {epochs: 8, batch_size: 4, learning_rate: 8e-3, validate_every: 8}
