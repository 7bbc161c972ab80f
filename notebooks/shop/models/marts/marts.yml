models:
  - name: orders
    description: One row for each order that was not cancelled.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "ref('customers')", field: customer_id}
      - name: amount
        description: In euros.
      - name: size
        description: Large from the var `large_order_euros` up.

  - name: customers
    description: One row for each business that buys tea, with what it has spent.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]

  - name: daily_sales
    description: Orders and takings by day. Each run adds the newest days.
