providers:
  keywords:
    type: custom
    module: providers/keywords.ts
    options: { charged: billing, refund: billing, parcel: shipping, password: accounts }
