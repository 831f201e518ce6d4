source: >-
  Cityscapes: classes (in training-id order) and categories by Cordts et al. (2016).
classes: [road, sidewalk, building, wall, fence, pole, traffic light, traffic sign, vegetation, terrain, sky,
  person, rider, car, truck, bus, train, motorcycle, bicycle]
hierarchy:
  flat: [road, sidewalk]
  construction: [building, wall, fence]
  object: [pole, traffic light, traffic sign]
  nature: [vegetation, terrain]
  sky:
  human: [person, rider]
  vehicle: [car, truck, bus, train, motorcycle, bicycle]
