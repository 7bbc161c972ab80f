with placed as (
    select * from {{ ref('stg_orders') }}
    where status <> 'cancelled'
),

with_lines as (
    select placed.order_id, placed.customer_id, placed.ordered_on, placed.status, lines.quantity, lines.amount
    from placed
    join {{ ref('priced_lines') }} as lines on lines.order_id = placed.order_id
),

totals as (
    select order_id, customer_id, ordered_on, status, sum(quantity) as packs, sum(amount) as amount
    from with_lines
    group by order_id, customer_id, ordered_on, status
)

select *, {{ order_size('amount') }} as size
from totals
