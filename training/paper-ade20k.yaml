# The paper's ADE20K experiment (150 classes). These settings are recalled, not checked against the
# paper's text, and the recipe has been run for a few steps only. It needs GPUs.
#   sgr train DATA --config training/paper-ade20k.yaml --out saved_models/paper-ade20k
graph: ade20k
backbone: resnet101
output_stride: 8
decoder: aspp
width: 256
variant: paper  # `default` is the repaired layer
node_dim: 256
size: 513x513
balance_classes: false
frozen:
  enabled: false
finetune:
  epochs: 100
  batch_size: 8
  optimizer: sgd
  learning_rate: 0.0025
  backbone_rate: 0.1
  weight_decay: 0.0001
  warmup: 0
  crop: 513x513
  scale: [0.5, 2.0]
  colour: 0
  freeze_batch_norm: true
  validate_every: 5
