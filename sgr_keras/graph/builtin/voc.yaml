source: >-
  PASCAL VOC: classes by Everingham et al. (2012). The groups are model-labelled.
classes: [background, aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog,
  horse, motorbike, person, pottedplant, sheep, sofa, train, tvmonitor]
hierarchy:
  background:
  living thing:
    person:
    animal:
      bird:
      pet: [cat, dog]
      farm animal: [cow, horse, sheep]
  vehicle:
    aeroplane:
    boat:
    two-wheeler: [bicycle, motorbike]
    land vehicle: [bus, car, train]
  household item:
    furniture: [chair, diningtable, sofa]
    small household item: [bottle, pottedplant, tvmonitor]
