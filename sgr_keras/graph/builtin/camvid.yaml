source: >-
  CamVid: classes by Brostow, Fauqueur and Cipolla (2009), as reduced to 11 by Badrinarayanan, Kendall and
  Cipolla. The groups are model-labelled.
classes: [sky, building, pole, road, sidewalk, tree, sign, fence, car, pedestrian, bicyclist]
hierarchy:
  nature: [sky, tree]
  ground: [road, sidewalk]
  structure:
    construction: [building, fence]
    street furniture: [pole, sign]
  road user:
    car:
    human: [pedestrian, bicyclist]
