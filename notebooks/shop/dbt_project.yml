name: shop
profile: shop

vars:
  large_order_euros: 150

models:
  shop:
    staging:
      +materialized: view
    marts:
      +materialized: table
