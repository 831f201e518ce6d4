source: >-
  CamVid: the 32 classes of Brostow, Fauqueur and Cipolla (2009), less Void, under the 11 of Badrinarayanan,
  Kendall and Cipolla. Model-labelled: the groups' names, the groups above them, and the places of Train,
  Tunnel and the classes that the 11 leave void.
classes: [Animal, Archway, Bicyclist, Bridge, Building, Car, CartLuggagePram, Child, Column_Pole, Fence,
  LaneMkgsDriv, LaneMkgsNonDriv, Misc_Text, MotorcycleScooter, OtherMoving, ParkingBlock, Pedestrian, Road,
  RoadShoulder, Sidewalk, SignSymbol, Sky, SUVPickupTruck, TrafficCone, TrafficLight, Train, Tree, Truck_Bus,
  Tunnel, VegetationMisc, Wall]
hierarchy:
  nature:
    Sky:
    vegetation: [Tree, VegetationMisc]
  ground:
    roadway: [Road, RoadShoulder, LaneMkgsDriv, LaneMkgsNonDriv]
    pavement: [Sidewalk, ParkingBlock]
  structure:
    construction:
      building or wall: [Building, Wall]
      Fence:
      Archway:
      Bridge:
      Tunnel:
    street furniture:
      pole: [Column_Pole]
      sign: [SignSymbol, Misc_Text, TrafficLight]
      TrafficCone:
  road user:
    motor vehicle: [Car, SUVPickupTruck, Truck_Bus, Train]
    human:
      Pedestrian:
      Child:
      rider: [Bicyclist, MotorcycleScooter]
    Animal:
    CartLuggagePram:
    OtherMoving:
