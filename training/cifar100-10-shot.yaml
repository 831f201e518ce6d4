# Ten training photos of each CIFAR-100 class, on frozen features, for `sgr compare`.
graph: cifar100
train_images: 10
frozen: {epochs: 20, validate_every: 20}
