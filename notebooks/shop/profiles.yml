shop:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: shop.duckdb
      schema: dev
      threads: 1
    prod:
      type: duckdb
      path: shop.duckdb
      schema: prod
      threads: 1
