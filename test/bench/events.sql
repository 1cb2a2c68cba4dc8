-- A year of events in time order.  The tenant of rank r has a share of about 1 / r, and its own
-- failure rate and typical amount.
SELECT tenant_id(rank) AS tenant,
       timestamp '2024-01-01' + position * (interval '365 days' / {events}) AS happened_at,
       CASE WHEN luck < 0.01 + 0.04 * (rank % 7) THEN 'failed'
            WHEN luck < 0.32 THEN 'pending'
            WHEN luck < 0.35 THEN 'refunded'
            ELSE 'paid' END AS status,
       (exp(rank % 5 + 3 * random() * random()) * 100)::int * 0.01 AS amount
FROM (SELECT generate_series(0, {events} - 1) AS position,
             floor(({tenants} + 1) ^ random())::int AS rank,
             random() AS luck) draws
