{{ config(materialized='ephemeral') }}

select
    lines.order_id,
    products.name as product,
    products.family,
    lines.quantity,
    lines.quantity * products.price as amount
from {{ ref('raw_order_lines') }} as lines
join {{ ref('stg_products') }} as products on products.product_id = lines.product_id
