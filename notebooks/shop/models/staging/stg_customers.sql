select id as customer_id, city, kind, joined_on
from {{ ref('raw_customers') }}
