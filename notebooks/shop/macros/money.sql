{% macro euros(cents) -%}
    cast(({{ cents }}) * 0.01 as decimal(12, 2))
{%- endmacro %}

{% macro order_size(amount) -%}
    case when {{ amount }} >= {{ var('large_order_euros') }} then 'large' else 'small' end
{%- endmacro %}
