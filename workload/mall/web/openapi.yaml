openapi: 3.0.3
info:
  title: CacheGuard mall
  version: v1alpha1
  description: >-
    A small shop on the CacheGuard packages. Every error is an RFC 9457 problem. Any route can answer 429,
    or 503 while the database is busy or a part that it needs is away; both carry Retry-After. Unknown
    fields and parameters are refused with 400, and a body above 16 KiB with 413.
tags:
  - {name: lab, description: "Served only in a demo, and not rate limited."}
paths:
  /api/products:
    get:
      summary: List products in order of id, or pick some
      parameters:
        - {name: after, in: query, description: The previous page's next., schema: {type: integer, format: int64}}
        - $ref: "#/components/parameters/limit"
        - name: ids
          in: query
          description: Instead of a page, those of these products that exist, read through the cache.
          explode: false
          schema: {type: array, maxItems: 100, items: {type: integer, format: int64}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Product"}}
                  next: {type: integer, format: int64, description: Absent on the last page.}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Add a product
      security: [{admin: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name, priceCents, stock]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                priceCents: {$ref: "#/components/schemas/Price"}
                stock: {$ref: "#/components/schemas/Units"}
      responses:
        "201": {$ref: "#/components/responses/Product"}
        default: {$ref: "#/components/responses/Problem"}
  /api/products/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read a product, and count a view
      responses:
        "200": {$ref: "#/components/responses/Product"}
        default: {$ref: "#/components/responses/Problem"}
  /api/products/{id}/price:
    parameters: [{$ref: "#/components/parameters/id"}]
    put:
      summary: Change a price
      security: [{admin: []}]
      parameters:
        - {name: priceCents, in: query, required: true, schema: {$ref: "#/components/schemas/Price"}}
      responses:
        "200": {$ref: "#/components/responses/Product"}
        default: {$ref: "#/components/responses/Problem"}
  /api/products/{id}/stock:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read the stock from the database
      responses:
        "200": {$ref: "#/components/responses/Stock"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      summary: Set how many units are for sale
      security: [{admin: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Stock"}}}
      responses:
        "200": {$ref: "#/components/responses/Stock"}
        default: {$ref: "#/components/responses/Problem"}
  /api/products/{id}/views:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read how often a product was viewed, up to a few seconds ago
      responses:
        "200":
          description: The count.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [views], properties: {views: {type: integer, format: int64}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/products/{id}/rank:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read a product's place among the 1000 best sellers of seven days
      responses:
        "200":
          description: Its place.
          content: {application/json: {schema: {$ref: "#/components/schemas/Standing"}}}
        "404": {$ref: "#/components/responses/Problem"}
        default: {$ref: "#/components/responses/Problem"}
  /api/orders:
    post:
      summary: Place an order
      description: With a session the order is unpaid until it is paid or cancelled. Without one it is paid at once.
      security: [{}, {session: []}]
      parameters:
        - name: Idempotency-Key
          in: header
          description: A random value. A request that repeats it gets the first one's order.
          schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Line"}}}
      responses:
        "201": {$ref: "#/components/responses/Order"}
        "409":
          description: There are not enough units.
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "422":
          description: The Idempotency-Key was used for a different order.
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      summary: List the session's orders, highest id first
      security: [{session: []}]
      parameters:
        - {name: before, in: query, description: The previous page's next., schema: {type: integer, format: int64}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Order"}}
                  next: {type: integer, format: int64, description: Absent on the last page.}
        default: {$ref: "#/components/responses/Problem"}
  /api/orders/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read one of the session's orders
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Problem"}
  /api/orders/{id}/pay:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Pay an order; 409 if it is cancelled or past its time
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Problem"}
  /api/orders/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Cancel an order and restock it; 409 if it is paid
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Problem"}
  /api/sessions:
    post:
      summary: Start a session and set its cookie, unless the request has a live one
      responses: &session
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Problem"}
  /api/session:
    get:
      summary: Read the session
      security: [{session: []}]
      responses: *session
    delete:
      summary: End the session
      security: [{session: []}]
      responses:
        "204": {description: It has ended.}
        default: {$ref: "#/components/responses/Problem"}
  /api/session/profile:
    put:
      summary: Change the visitor's name
      security: [{session: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [name], properties: {name: {$ref: "#/components/schemas/Name"}}}
      responses: *session
  /api/session/cart/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    put:
      summary: Set a product's quantity in the cart; 409 past 100 products
      security: [{session: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [qty], properties: {qty: {$ref: "#/components/schemas/Quantity"}}}
      responses: *session
    delete:
      summary: Take a product out of the cart
      security: [{session: []}]
      responses: *session
  /api/session/favourites/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    put:
      summary: Add a favourite; 409 past 100
      security: [{session: []}]
      responses: *session
    delete:
      summary: Remove a favourite
      security: [{session: []}]
      responses: *session
  /api/session/check-in:
    post:
      summary: Check in for today, by UTC
      security: [{session: []}]
      responses: *session
  /api/sales/latest:
    get:
      summary: List the last 50 paid orders, newest first
      responses:
        "200":
          description: The sales.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items]
                properties: {items: {type: array, maxItems: 50, items: {$ref: "#/components/schemas/Sale"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/sales/top:
    get:
      summary: List the best sellers of seven days
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 10}}
      responses:
        "200":
          description: The leaderboard.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Standing"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/visitors:
    get:
      summary: Estimate how many addresses looked at products
      responses:
        "200":
          description: The estimates, whose standard error is 0.81%.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [today, sevenDays]
                properties: {today: {type: integer}, sevenDays: {type: integer}}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/penetration:
    post:
      summary: Read 100 absent ids
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [reads, queries, marker]
                    properties:
                      reads: {type: array, items: {type: object, properties: {id: {type: integer}, tier: {$ref: "#/components/schemas/Tier"}}}}
                      queries: {type: integer}
                      marker: {type: string, description: What Redis then holds for the deleted product.}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/stampede:
    post:
      summary: Read one uncached product 20 times at once
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [reads, queries]
                    properties:
                      reads: {type: array, items: {$ref: "#/components/schemas/Span"}}
                      queries: {type: array, items: {$ref: "#/components/schemas/Span"}}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/avalanche:
    post:
      summary: Cache 20 keys at once, and read their TTLs in seconds
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [base, jitter, ttls]
                    properties:
                      base: {type: number}
                      jitter: {type: number}
                      ttls: {type: array, items: {type: number}}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/stock/race:
    post:
      summary: Send 20 buyers at 10 units
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [units, sold, served, left]
                    properties:
                      units: {type: integer}
                      sold: {type: integer}
                      served: {type: array, items: {type: boolean}}
                      left: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/rate-limit:
    post:
      summary: Send 70 requests at a limit of 60
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [limit, passed, refused, requests]
                    properties:
                      limit: {type: integer}
                      passed: {type: integer}
                      refused: {type: integer}
                      requests: {type: array, items: {type: object, properties: {at: {type: number}, status: {type: integer}, retryAfter: {type: integer}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/hot:
    post:
      summary: Read one key 500 times while MONITOR counts
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [tiers, keys]
                    properties:
                      tiers: {type: object, additionalProperties: {type: integer}}
                      keys: {type: array, items: {type: object, properties: {key: {type: string}, requests: {type: integer}, hot: {type: boolean}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/big-key:
    post:
      summary: Store 20,000 fields in one hash, or in 200
      tags: [lab]
      parameters: [{$ref: "#/components/parameters/naive"}]
      responses:
        "200":
          description: What was measured.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Outcome"}]
                properties:
                  result:
                    type: object
                    additionalProperties: false
                    required: [keys, total, largest, limit]
                    properties:
                      keys: {type: integer}
                      total: {$ref: "#/components/schemas/HashSize"}
                      largest: {$ref: "#/components/schemas/HashSize"}
                      limit: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
    get:
      summary: See which of those hashes remain
      tags: [lab]
      responses:
        "200":
          description: The big hash's TTL in seconds, 0 if it is gone, and the number of small ones.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [hashTTL, parts]
                properties:
                  hashTTL: {type: number}
                  parts: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/products:
    get:
      summary: Watch the first six products without touching their cache
      tags: [lab]
      responses:
        "200":
          description: Their stock and TTL in seconds, and this replica's product queries so far.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, queries]
                properties:
                  items: {type: array, items: {type: object, properties: {id: {type: integer}, stock: {type: integer}, ttl: {type: number}}}}
                  queries: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /api/scenarios/products/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Read a product, and learn what answered
      tags: [lab]
      responses:
        "200":
          description: The product and its tier.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [product, tier, millis]
                properties:
                  product: {$ref: "#/components/schemas/Product"}
                  tier: {$ref: "#/components/schemas/Tier"}
                  millis: {type: number}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    admin: {type: http, scheme: bearer, description: The value of MALL_ADMIN_TOKEN. Not needed in a demo.}
    session: {type: apiKey, in: cookie, name: mall_session}
  parameters:
    naive: {name: naive, in: query, description: True runs the wrong way., schema: {type: boolean, default: false}}
    id: {name: id, in: path, required: true, schema: {type: integer, format: int64}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
  responses:
    Product:
      description: The product.
      content: {application/json: {schema: {$ref: "#/components/schemas/Product"}}}
    Stock:
      description: The units for sale.
      content: {application/json: {schema: {$ref: "#/components/schemas/Stock"}}}
    Order:
      description: The order.
      content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
    Session:
      description: All that the session holds.
      content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
    Problem:
      description: What went wrong.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Tier: {type: string, enum: [local, redis, filter, database]}
    Span:
      description: Milliseconds from the start of a run.
      type: object
      additionalProperties: false
      required: [start, end]
      properties:
        start: {type: number}
        end: {type: number}
    HashSize:
      type: object
      additionalProperties: false
      required: [fields, bytes]
      properties:
        fields: {type: integer}
        bytes: {type: integer}
    Outcome:
      type: object
      additionalProperties: false
      required: [naive, millis, result, check]
      properties:
        naive: {type: boolean}
        millis: {type: number}
        result: {type: object}
        check: {type: array, items: {type: string}, description: redis-cli commands that show what the run left behind.}
    Name: {type: string, minLength: 1, maxLength: 200, description: Text with no control characters.}
    Price: {type: integer, format: int64, minimum: 0, maximum: 1000000000000}
    Units: {type: integer, minimum: 0, maximum: 1000000000}
    Quantity: {type: integer, minimum: 1, maximum: 1000000}
    Product:
      type: object
      additionalProperties: false
      required: [id, name, priceCents]
      properties:
        id: {type: integer, format: int64}
        name: {$ref: "#/components/schemas/Name"}
        priceCents: {$ref: "#/components/schemas/Price"}
    Stock:
      type: object
      additionalProperties: false
      required: [stock]
      properties: {stock: {$ref: "#/components/schemas/Units"}}
    Line:
      type: object
      additionalProperties: false
      required: [productId, qty]
      properties:
        productId: {type: integer, format: int64}
        qty: {$ref: "#/components/schemas/Quantity"}
    Order:
      type: object
      additionalProperties: false
      required: [id, productId, qty, priceCents, stockLeft, state]
      properties:
        id: {type: integer, format: int64}
        productId: {type: integer, format: int64}
        qty: {$ref: "#/components/schemas/Quantity"}
        priceCents: {type: integer, format: int64, description: The price of one unit when the order was placed.}
        stockLeft: {type: integer, description: The stock just after the order was placed.}
        state: {type: string, enum: [unpaid, paid, cancelled]}
        payBy: {type: integer, format: int64, description: "When an unpaid order is cancelled, in Unix milliseconds."}
    Session:
      type: object
      additionalProperties: false
      required: [name, cart, favourites, checkIns]
      properties:
        name: {type: string}
        cart: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Line"}}
        favourites: {type: array, maxItems: 100, items: {type: integer, format: int64}}
        checkIns:
          type: object
          additionalProperties: false
          required: [today, streak, total]
          properties: {today: {type: boolean}, streak: {type: integer}, total: {type: integer}}
    Sale:
      type: object
      additionalProperties: false
      required: [orderId, productId, qty, paidAt]
      properties:
        orderId: {type: integer, format: int64}
        productId: {type: integer, format: int64}
        qty: {$ref: "#/components/schemas/Quantity"}
        paidAt: {type: integer, format: int64, description: Unix milliseconds.}
    Standing:
      type: object
      additionalProperties: false
      required: [rank, productId, units]
      properties:
        rank: {type: integer, minimum: 1, maximum: 1000}
        productId: {type: integer, format: int64}
        units: {type: integer, format: int64}
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
