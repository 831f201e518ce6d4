source: >-
  Clothing Co-Parsing: classes by Yang, Luo and Lin (2014). The groups are model-labelled: the lowest groups
  of garments hold alternatives that are worn in the same place.
classes: [background, accessories, bag, belt, blazer, blouse, bodysuit, boots, bra, bracelet, cape, cardigan,
  clogs, coat, dress, earrings, flats, glasses, gloves, hair, hat, heels, hoodie, intimate, jacket, jeans,
  jumper, leggings, loafers, necklace, panties, pants, pumps, purse, ring, romper, sandals, scarf, shirt,
  shoes, shorts, skin, skirt, sneakers, socks, stockings, suit, sunglasses, sweater, sweatshirt, swimwear,
  t-shirt, tie, tights, top, vest, wallet, watch, wedges]
hierarchy:
  background:
  body: [hair, skin]
  garment:
    upper-body garment:
      outerwear: [blazer, cape, cardigan, coat, jacket, suit, vest]
      tops: [blouse, hoodie, jumper, shirt, sweater, sweatshirt, t-shirt, top]
    lower-body garment:
      trousers and skirts: [jeans, pants, shorts, skirt]
      legwear: [leggings, socks, stockings, tights]
    one-piece: [bodysuit, dress, romper, swimwear]
    underwear: [bra, intimate, panties]
  footwear: [boots, clogs, flats, heels, loafers, pumps, sandals, shoes, sneakers, wedges]
  fashion accessory:
    bags: [bag, purse, wallet]
    eyewear: [glasses, sunglasses]
    wrist items: [bracelet, watch]
    neckwear: [necklace, scarf, tie]
    accessories:
    belt:
    earrings:
    gloves:
    hat:
    ring:
