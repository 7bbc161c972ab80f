with spending as (
    select customer_id, count(*) as orders, sum(amount) as spent, max(ordered_on) as last_ordered_on
    from {{ ref('orders') }}
    group by customer_id
)

select
    customers.customer_id,
    customers.city,
    customers.kind,
    coalesce(spending.orders, 0) as orders,
    coalesce(spending.spent, 0) as spent,
    spending.last_ordered_on
from {{ ref('stg_customers') }} as customers
left join spending on spending.customer_id = customers.customer_id
