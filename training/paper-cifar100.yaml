# The paper's CIFAR-100 experiment. These settings are recalled, not checked against the paper's text,
# and the recipe has been run for a few steps only. It needs a GPU.
#   sgr train cifar100 --config training/paper-cifar100.yaml --out saved_models/paper-cifar100
graph: cifar100
backbone: densenet100
weights: none
width: 128
variant: paper  # `default` is the repaired layer
node_dim: 128
sgr_layers: 1
size: 32x32
balance_classes: false
finetune:
  epochs: 300
  batch_size: 64
  optimizer: sgd
  learning_rate: 0.1
  weight_decay: 0.0005
  warmup: 0.01
  scale: [0.85, 1.25]
  colour: 0
  validate_every: 10
