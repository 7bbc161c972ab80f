select id as product_id, name, family, {{ euros('price_cents') }} as price
from {{ ref('raw_products') }}
