openapi: 3.1.0
info:
  title: koordweb
  version: '1'
  description: What Koordinator computes, and why. `cpu` is in millicores and `memory`
    in bytes.
paths:
  /api/v1/:
    get:
      operationId: get_root
      description: Where to start.
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Links'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/:
    get:
      operationId: get_clusters
      description: The clusters that the caller may see.
      parameters:
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -name
            - -origin
            - name
            - origin
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - in: query
        name: origin
        schema:
          type: string
          x-spec-enum-id: c2edf36bf66b08e1
          enum:
          - demo
          - dump
          - live
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/ClusterReport'
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    post:
      operationId: post_clusters
      description: Uploads a dump, as a form or as the whole body. A job makes it
        a read-only cluster.
      parameters:
      - in: query
        name: name
        schema:
          type: string
        description: The cluster's name, for a dump sent as the whole body.
      tags:
      - clusters
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                name:
                  type: string
                  description: 'Default: after the first file. A name has up to 100
                    letters, digits, dots, dashes and underscores, and begins with
                    a letter or digit.'
                file:
                  type: string
                  format: binary
                  description: The dump. Several files make one cluster.
              required:
              - file
          application/octet-stream:
            schema:
              type: string
              format: binary
        required: true
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterReport'
          description: The new cluster. Ask its `url` until it is `ready`, or `dump`
            has an `error`.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: The name is taken.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/:
    get:
      operationId: get_cluster
      description: A cluster's totals, releases and state of sync.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterReport'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    delete:
      operationId: delete_cluster
      description: Deletes a cluster that came from a dump.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - clusters
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: It is gone.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/bulk-edits/:
    get:
      operationId: get_bulk_edits
      description: A GET lists bulk edits, newest first. A POST starts one.
      parameters:
      - in: query
        name: actor
        schema:
          type: string
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -actor
            - -at
            - -id
            - -state
            - actor
            - at
            - id
            - state
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: state
        schema:
          type: string
          enum:
          - cancelled
          - done
          - halted
          - partial
          - running
      tags:
      - bulk-edits
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/BulkReport'
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    post:
      operationId: post_bulk_edits
      description: A GET lists bulk edits, newest first. A POST starts one.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The preview's `ETag`, to start exactly what was previewed or
          nothing.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - bulk-edits
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BulkBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: A preview's version.
            Location:
              schema:
                type: string
              description: Where to follow what was started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkPreview'
          description: The preview, for a dry run.
        '202':
          headers:
            ETag:
              schema:
                type: string
              description: A preview's version.
            Location:
              schema:
                type: string
              description: Where to follow what was started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkDetail'
          description: It has been started.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/bulk-edits/{number}/:
    get:
      operationId: get_bulk_edit
      description: A bulk edit's progress, and each node's result.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - bulk-edits
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkDetail'
          description: The answer.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/bulk-edits/{number}/cancel/:
    post:
      operationId: post_bulk_edit_cancel
      description: Stops a bulk edit. It takes no body.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - bulk-edits
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkDetail'
          description: The answer.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/bulk-edits/{number}/undo/:
    post:
      operationId: post_bulk_edit_undo
      description: Takes no body, and starts a bulk edit of its own at the same pace.
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The preview's `ETag`, to start exactly what was previewed or
          nothing.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - bulk-edits
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: A preview's version.
            Location:
              schema:
                type: string
              description: Where to follow what was started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkPreview'
          description: The preview, for a dry run.
        '202':
          headers:
            ETag:
              schema:
                type: string
              description: A preview's version.
            Location:
              schema:
                type: string
              description: Where to follow what was started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkDetail'
          description: It has been started.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/changes/:
    get:
      operationId: get_changes
      description: The audit log, newest first.
      parameters:
      - in: query
        name: actor
        schema:
          type: string
      - in: query
        name: annotation
        schema:
          type: string
          enum:
          - reservation
          - system-qos
      - in: query
        name: bulk
        schema:
          type: number
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: node
        schema:
          type: string
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -actor
            - -at
            - -id
            - -node
            - -outcome
            - actor
            - at
            - id
            - node
            - outcome
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - in: query
        name: origin
        schema:
          type: string
          x-spec-enum-id: c2edf36bf66b08e1
          enum:
          - koordweb
          - outside
      - in: query
        name: outcome
        schema:
          type: string
          enum:
          - applied
          - conflict
          - failed
          - pending
          - unknown
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: since
        schema:
          type: string
          format: date-time
      - in: query
        name: until
        schema:
          type: string
          format: date-time
      tags:
      - changes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/ChangeReport'
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/changes/{number}/:
    get:
      operationId: get_change
      description: One entry of the audit log.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - changes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChangeReport'
          description: The answer.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/changes/{number}/undo/:
    post:
      operationId: post_change_undo
      description: Takes no body, and returns the new audit entry. 409 if the node
        no longer has what the change wrote.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - changes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/ChangeReport'
                - $ref: '#/components/schemas/Preview'
          description: The result, or a preview.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/dump/:
    get:
      operationId: get_dump
      description: What a dump cannot answer for, what was assumed, and every file
        and object that was left out.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - dump
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DumpReport'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/findings/:
    get:
      operationId: get_findings
      description: What is silently broken or wasted, most severe first.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: code
        schema:
          type: string
          enum:
          - annotation-ignored
          - batch-oversold
          - be-pod-ordinary-resources
          - class-label-mistyped
          - colocation-config-invalid
          - colocation-entry-invalid
          - colocation-entry-shadowed
          - colocation-setting-ignored
          - component-degraded
          - component-down
          - component-missing
          - double-deduction
          - gang-label-ignored
          - gang-undefined
          - manager-plugins-mistaken
          - metric-missing
          - metric-stale
          - network-topology-ignored
          - node-fully-reserved
          - node-setting-invalid
          - partition-scores-reversed
          - pcie-exclusivity-ignored
          - prefer-gather-ignored
          - quota-invalid
          - quota-label-unknown
          - quota-min-oversold
          - reservation-expiry-overridden
          - reservation-idle
          - reservation-never-scheduled
          - reservation-owner-unmarked
          - reservation-unusable
          - reserved-capacity-oversold
          - reserved-cpus-nonexistent
          - reserved-cpus-pinned
          - reserved-cpus-unreported
          - scheduler-config-unreadable
          - shared-pool-short
          - system-qos-malformed
          - thresholds-conflict
          - topology-missing
          - topology-stale
          - version-skew
          - wrong-scheduler
        description: |+
          Finding

      - in: query
        name: name
        schema:
          type: string
        description: Object
      - in: query
        name: node
        schema:
          type: string
        description: Node
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -code
            - -kind
            - -name
            - -node
            - -severity
            - code
            - kind
            - name
            - node
            - severity
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: severity
        schema:
          type: string
          enum:
          - error
          - info
          - warning
        description: |+
          Severity

      tags:
      - findings
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/Finding'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/gangs/:
    get:
      operationId: get_gangs
      description: Gangs, with how far each has got.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -name
            - -state
            - -waiting
            - name
            - state
            - waiting
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: state
        schema:
          type: string
          enum:
          - blocked
          - empty
          - fits
          - incomplete
          - running
          - unknown
        description: |+
          State

      tags:
      - gangs
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/GangEntry'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/gpus/:
    get:
      operationId: get_gpus
      description: 'GPUs by model and pool: what is free, the largest job that could
        start, and what the usual pods cannot use.'
      parameters:
      - in: query
        name: by
        schema:
          type: string
        description: The node label that names pools.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - gpus
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GpuRoom'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/gpus/nodes/:
    get:
      operationId: get_gpu_nodes
      description: The nodes that have GPUs, with who holds each card.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: gpu_model
        schema:
          type: string
        description: GPU model
      - in: query
        name: gpus
        schema:
          type: string
          enum:
          - free
          - full
          - none
          - some
        description: |+
          GPUs

      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -allocatable_cpu
            - -allocatable_memory
            - -apply_policy
            - -batch_cpu
            - -batch_cpu_requested
            - -batch_cpu_share
            - -batch_memory
            - -free_cpu
            - -free_gpus
            - -free_memory
            - -gpus
            - -mid_cpu
            - -mid_memory
            - -name
            - -out_of_step
            - -reserved_cpus
            - -system_qos_cpus
            - allocatable_cpu
            - allocatable_memory
            - apply_policy
            - batch_cpu
            - batch_cpu_requested
            - batch_cpu_share
            - batch_memory
            - free_cpu
            - free_gpus
            - free_memory
            - gpus
            - mid_cpu
            - mid_memory
            - name
            - out_of_step
            - reserved_cpus
            - system_qos_cpus
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: selector
        schema:
          type: string
        description: Labels
      tags:
      - gpus
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/NodeCards'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/history/:
    get:
      operationId: get_history
      description: The cluster's totals, every five minutes for seven days.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -at
            - at
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: since
        schema:
          type: string
          format: date-time
        description: Since
      tags:
      - history
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/Sample'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/history/nodes/{name}/:
    get:
      operationId: get_batch_changes
      description: A node's last few changes of batch resources, newest first.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -after
            - -at
            - -before
            - -resource
            - after
            - at
            - before
            - resource
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: resource
        schema:
          type: string
          enum:
          - kubernetes.io/batch-cpu
          - kubernetes.io/batch-memory
        description: |+
          Resource

      tags:
      - history
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/BatchChange'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/history/pods/:
    get:
      operationId: get_past_waits
      description: Pods that have stopped waiting, and why they waited.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cause
            - -created_at
            - -ended_at
            - -name
            - -node
            - -verdict
            - cause
            - created_at
            - ended_at
            - name
            - node
            - verdict
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - history
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/PastWait'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/namespaces/:
    get:
      operationId: get_namespaces
      description: What each namespace's pods request and use, most wasteful first.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Only the item of exactly this name.
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cpu.idle
            - -cpu.requested
            - -cpu.used
            - -memory.idle
            - -memory.requested
            - -memory.used
            - -name
            - -pods
            - -unmeasured
            - -waste
            - cpu.idle
            - cpu.requested
            - cpu.used
            - memory.idle
            - memory.requested
            - memory.used
            - name
            - pods
            - unmeasured
            - waste
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - namespaces
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/NamespaceUsage'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/namespaces/{namespace}/:
    get:
      operationId: get_namespace
      description: One namespace's requests, use and quotas.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - namespaces
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamespaceReport'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/namespaces/{namespace}/workloads/:
    get:
      operationId: get_workloads
      description: What each workload of a namespace requests and uses, most wasteful
        first.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Only the item of exactly this name.
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cpu.idle
            - -cpu.requested
            - -cpu.used
            - -memory.idle
            - -memory.requested
            - -memory.used
            - -name
            - -pods
            - -unmeasured
            - -waste
            - cpu.idle
            - cpu.requested
            - cpu.used
            - memory.idle
            - memory.requested
            - memory.used
            - name
            - pods
            - unmeasured
            - waste
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - namespaces
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/WorkloadUsage'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/nodes/:
    get:
      operationId: get_nodes
      description: Nodes, with what is reserved, allocatable and free.
      parameters:
      - in: query
        name: apply_policy
        schema:
          type: string
          enum:
          - Default
          - ReservedCPUsOnly
        description: |+
          Apply policy

      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: finding
        schema:
          type: string
          enum:
          - annotation-ignored
          - any
          - batch-oversold
          - be-pod-ordinary-resources
          - class-label-mistyped
          - colocation-config-invalid
          - colocation-entry-invalid
          - colocation-entry-shadowed
          - colocation-setting-ignored
          - component-degraded
          - component-down
          - component-missing
          - double-deduction
          - gang-label-ignored
          - gang-undefined
          - manager-plugins-mistaken
          - metric-missing
          - metric-stale
          - network-topology-ignored
          - node-fully-reserved
          - node-setting-invalid
          - partition-scores-reversed
          - pcie-exclusivity-ignored
          - prefer-gather-ignored
          - quota-invalid
          - quota-label-unknown
          - quota-min-oversold
          - reservation-expiry-overridden
          - reservation-idle
          - reservation-never-scheduled
          - reservation-owner-unmarked
          - reservation-unusable
          - reserved-capacity-oversold
          - reserved-cpus-nonexistent
          - reserved-cpus-pinned
          - reserved-cpus-unreported
          - scheduler-config-unreadable
          - shared-pool-short
          - system-qos-malformed
          - thresholds-conflict
          - topology-missing
          - topology-stale
          - version-skew
          - wrong-scheduler
        description: |+
          Finding

      - in: query
        name: gpu_model
        schema:
          type: string
        description: GPU model
      - in: query
        name: gpus
        schema:
          type: string
          enum:
          - free
          - full
          - none
          - some
        description: |+
          GPUs

      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -allocatable_cpu
            - -allocatable_memory
            - -apply_policy
            - -batch_cpu
            - -batch_cpu_requested
            - -batch_cpu_share
            - -batch_memory
            - -free_cpu
            - -free_gpus
            - -free_memory
            - -gpus
            - -mid_cpu
            - -mid_memory
            - -name
            - -out_of_step
            - -reserved_cpus
            - -system_qos_cpus
            - allocatable_cpu
            - allocatable_memory
            - apply_policy
            - batch_cpu
            - batch_cpu_requested
            - batch_cpu_share
            - batch_memory
            - free_cpu
            - free_gpus
            - free_memory
            - gpus
            - mid_cpu
            - mid_memory
            - name
            - out_of_step
            - reserved_cpus
            - system_qos_cpus
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: selector
        schema:
          type: string
        description: Labels
      - in: query
        name: taken
        schema:
          type: string
          enum:
          - batch_cpu:0-25
          - batch_cpu:25-50
          - batch_cpu:50-75
          - batch_cpu:75-90
          - batch_cpu:90-100
          - batch_cpu:no-figure
          - batch_cpu:over-100
          - cpu:0-25
          - cpu:25-50
          - cpu:50-75
          - cpu:75-90
          - cpu:90-100
          - cpu:no-figure
          - cpu:over-100
          - gpu:0-25
          - gpu:25-50
          - gpu:50-75
          - gpu:75-90
          - gpu:90-100
          - gpu:no-figure
          - gpu:over-100
          - memory:0-25
          - memory:25-50
          - memory:50-75
          - memory:75-90
          - memory:90-100
          - memory:no-figure
          - memory:over-100
        description: |+
          Percent taken

      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/NodeReport'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/nodes/{name}/:
    get:
      operationId: get_node
      description: A node, with the pods, Reservations and settings behind its figures.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodeDetail'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/nodes/{name}/reservation/:
    get:
      operationId: get_node_reservation
      description: 'The JSON of `node.koordinator.sh/reservation`: `{}` when absent,
        and a string when it is no JSON object.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
          description: The answer.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    put:
      operationId: put_node_reservation
      description: 'The JSON of `node.koordinator.sh/reservation`: `{}` when absent,
        and a string when it is no JSON object.'
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The `ETag` of a GET. Only a dry run can do without.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - nodes
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReservationBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
                - $ref: '#/components/schemas/Preview'
          description: The result, or a preview.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '428':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is missing.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
    delete:
      operationId: delete_node_reservation
      description: 'The JSON of `node.koordinator.sh/reservation`: `{}` when absent,
        and a string when it is no JSON object.'
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The `ETag` of a GET. Only a dry run can do without.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
                - $ref: '#/components/schemas/Preview'
          description: The result, or a preview.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '428':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is missing.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/nodes/{name}/system-qos/:
    get:
      operationId: get_node_system_qos
      description: 'The JSON of `node.koordinator.sh/system-qos-resource`: `{}` when
        absent, and a string when it is no object.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
          description: The answer.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    put:
      operationId: put_node_system_qos
      description: 'The JSON of `node.koordinator.sh/system-qos-resource`: `{}` when
        absent, and a string when it is no object.'
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The `ETag` of a GET. Only a dry run can do without.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - nodes
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SystemQosBody'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
                - $ref: '#/components/schemas/Preview'
          description: The result, or a preview.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '428':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is missing.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
    delete:
      operationId: delete_node_system_qos
      description: 'The JSON of `node.koordinator.sh/system-qos-resource`: `{}` when
        absent, and a string when it is no object.'
      parameters:
      - in: header
        name: If-Match
        schema:
          type: string
        description: The `ETag` of a GET. Only a dry run can do without.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: confirm
        schema:
          type: boolean
        description: Accept the preview's warnings.
      - in: query
        name: dry_run
        schema:
          type: boolean
        description: Answer with the preview, and write nothing. A viewer may.
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: reason
        schema:
          type: string
          maxLength: 500
        description: Why, for the audit log.
      tags:
      - nodes
      security:
      - token: []
      - session: []
      responses:
        '200':
          headers:
            ETag:
              schema:
                type: string
              description: The annotation's version.
            Koordweb-Change:
              schema:
                type: string
              description: The audit entry's number, after a write.
          content:
            application/json:
              schema:
                anyOf:
                - type: object
                - type: string
                - $ref: '#/components/schemas/Preview'
          description: The result, or a preview.
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: A parameter or the body cannot be used.
        '403':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The caller's role, or the cluster, does not allow it; or a
            browser sent no CSRF token.
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: It cannot be done in the present state.
        '502':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: The cluster's API server failed. With the code `outcome_unknown`,
            the write may have been made.
        '412':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is stale. Nothing was written.'
        '428':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EditProblem'
          description: '`If-Match` is missing.'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pending/:
    get:
      operationId: get_pending
      description: Short explanations of the pods and Reservations that have no node.
      parameters:
      - in: query
        name: cause
        schema:
          type: string
        description: Cause
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: gang
        schema:
          type: string
        description: Gang
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: namespace
        schema:
          type: string
        description: Namespace
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cause
            - -created_at
            - -kind
            - -name
            - -namespace
            - -verdict
            - cause
            - created_at
            - kind
            - name
            - namespace
            - verdict
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: quota
        schema:
          type: string
        description: Quota
      - in: query
        name: verdict
        schema:
          type: string
          enum:
          - blocked
          - fits
          - unknown
        description: |+
          Verdict

      - in: query
        name: workload
        schema:
          type: string
        description: Workload
      tags:
      - pending
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/PendingEntry'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pending/groups/:
    get:
      operationId: get_pending_groups
      description: What has no node, in groups, largest first.
      parameters:
      - in: query
        name: by
        schema:
          type: string
          enum:
          - cause
          - gang
          - workload
        description: |+
          What to group by. The default is `cause`.

      - in: query
        name: cause
        schema:
          type: string
        description: Cause
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: gang
        schema:
          type: string
        description: Gang
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: namespace
        schema:
          type: string
        description: Namespace
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cause
            - -count
            - -key
            - -oldest
            - -verdict
            - cause
            - count
            - key
            - oldest
            - verdict
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: quota
        schema:
          type: string
        description: Quota
      - in: query
        name: verdict
        schema:
          type: string
          enum:
          - blocked
          - fits
          - unknown
        description: |+
          Verdict

      - in: query
        name: workload
        schema:
          type: string
        description: Workload
      tags:
      - pending
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/PendingGroup'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/plans/:
    get:
      operationId: get_plans
      description: 'A GET lists saved plans, newest first. A POST asks for one: to
        start something, or to remove or add nodes.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -id
            - -owner
            - -state
            - id
            - owner
            - state
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - in: query
        name: owner
        schema:
          type: string
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: state
        schema:
          type: string
          enum:
          - broken
          - cancelled
          - done
          - failed
          - holds
          - no-plan
          - searching
          - waiting
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/PlanSummary'
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '429':
          $ref: '#/components/responses/Error429'
    post:
      operationId: post_plans
      description: 'A GET lists saved plans, newest first. A POST asks for one: to
        start something, or to remove or add nodes.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - plans
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanRequest'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanDetail'
          description: Ask its `url` while `state` is `waiting` or `searching`.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/plans/{number}/:
    get:
      operationId: get_plan
      description: A plan, its commands, and how each step stands.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanDetail'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
    delete:
      operationId: delete_plan
      description: Deletes a plan.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '204':
          description: It is gone.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/plans/{number}/again/:
    post:
      operationId: post_plan_again
      description: Asks a plan's question again, as a new plan. It takes no body.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanDetail'
          description: Ask its `url` while `state` is `waiting` or `searching`.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/plans/{number}/cancel/:
    post:
      operationId: post_plan_cancel
      description: Stops a search, which then leaves its best so far. It takes no
        body.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanDetail'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/plans/{number}/follow/:
    post:
      operationId: post_plan_follow
      description: Has a plan that is no longer followed checked for another day.
        It takes no body.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: number
        schema:
          type: integer
          minimum: 0
        required: true
      tags:
      - plans
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanDetail'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/:
    get:
      operationId: get_pods
      description: Pods, with their requests and classes. They sort by `name` within
        their namespace.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: namespace
        schema:
          type: string
      - in: query
        name: node
        schema:
          type: string
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -name
            - -node
            - -phase
            - name
            - node
            - phase
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: phase
        schema:
          type: string
          enum:
          - Failed
          - Pending
          - Running
          - Succeeded
          - Unknown
        description: |+
          Phase

      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      anyOf:
                      - $ref: '#/components/schemas/PodReport'
                      - $ref: '#/components/schemas/UnreadablePod'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/{namespace}/{name}/:
    get:
      operationId: get_pod
      description: One pod.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PodReport'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/{namespace}/{name}/choice/:
    get:
      operationId: get_pod_choice
      description: How the scheduler scores the nodes for a pod. One that runs is
        scored as if it were made again now.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: node
        schema:
          type: string
        description: A node to set against the best.
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Choice'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/{namespace}/{name}/eviction/:
    get:
      operationId: get_pod_eviction
      description: Whether koordlet would evict the pod, by its rules for best-effort
        pods.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EvictionRisk'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/{namespace}/{name}/explanation/:
    get:
      operationId: get_pod_explanation
      description: Why it has no node, and what would help. For something that is
        not waiting, the code is `not_pending`.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanation'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pods/{namespace}/{name}/reservations/{reservation}/:
    get:
      operationId: get_match
      description: Whether the pod can use the Reservation, check by check.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: namespace
        schema:
          type: string
          minLength: 1
        required: true
      - in: path
        name: reservation
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - pods
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Match'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/pools/:
    get:
      operationId: get_pools
      description: What the pods on each pool of nodes request and use, most wasteful
        first.
      parameters:
      - in: query
        name: by
        schema:
          type: string
        description: The node label that names pools. By default, the one that looks
          most like it.
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Only the item of exactly this name.
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -cpu.idle
            - -cpu.requested
            - -cpu.used
            - -memory.idle
            - -memory.requested
            - -memory.used
            - -name
            - -pods
            - -unmeasured
            - -waste
            - cpu.idle
            - cpu.requested
            - cpu.used
            - memory.idle
            - memory.requested
            - memory.used
            - name
            - pods
            - unmeasured
            - waste
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - pools
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/PoolUsage'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/quotas/:
    get:
      operationId: get_quotas
      description: Elastic quotas, in the order of their tree.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -name
            - -tree
            - name
            - tree
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - quotas
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/QuotaEntry'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/reservations/:
    get:
      operationId: get_reservations
      description: Reservations, with what they hold and leave idle.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: node
        schema:
          type: string
        description: Node
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -idle_cpu
            - -name
            - -node
            - -phase
            - -policy
            - -waste
            - idle_cpu
            - name
            - node
            - phase
            - policy
            - waste
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: phase
        schema:
          type: string
          enum:
          - Available
          - Failed
          - Pending
          - Succeeded
          - Waiting
        description: |+
          Phase

      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/ReservationReport'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/reservations/{name}/:
    get:
      operationId: get_reservation
      description: One Reservation.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationReport'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/reservations/{name}/explanation/:
    get:
      operationId: get_reservation_explanation
      description: Why it has no node, and what would help. For something that is
        not waiting, the code is `not_pending`.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanation'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/reservations/{name}/pending/:
    get:
      operationId: get_pending_owners
      description: Why the first few pending pods that the Reservation names as owners
        do not use it.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: path
        name: name
        schema:
          type: string
          minLength: 1
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -namespace
            - -outcome
            - -pod
            - namespace
            - outcome
            - pod
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - in: query
        name: outcome
        schema:
          type: string
          enum:
          - refused
          - unknown
          - usable
        description: |+
          Outcome

      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      tags:
      - reservations
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/Match'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/search/:
    get:
      operationId: get_search
      description: 'Nodes, pods, Reservations and quotas by part of their name: the
        first few of each kind.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: kind
        schema:
          type: string
          enum:
          - ElasticQuota
          - Node
          - Pod
          - Reservation
        description: |+
          Kind

      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -kind
            - -name
            - -namespace
            - kind
            - name
            - namespace
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: q
        schema:
          type: string
          minLength: 1
          maxLength: 317
        description: Part of a name.
        required: true
      tags:
      - search
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/Hit'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/simulate/:
    post:
      operationId: post_simulate
      description: What would happen if a manifest were applied, or the cluster changed.
        It writes nothing, so a viewer may ask.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      tags:
      - simulate
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Question'
        required: true
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Simulation'
          description: The answer.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '403':
          $ref: '#/components/responses/Error403'
        '404':
          $ref: '#/components/responses/Error404'
        '409':
          $ref: '#/components/responses/Error409'
        '413':
          $ref: '#/components/responses/Error413'
        '415':
          $ref: '#/components/responses/Error415'
        '429':
          $ref: '#/components/responses/Error429'
  /api/v1/clusters/{cluster}/totals/:
    get:
      operationId: get_totals
      description: Totals for each value of a node label.
      parameters:
      - in: query
        name: by
        schema:
          type: string
          minLength: 1
          maxLength: 317
        description: A node label's key.
        required: true
      - in: path
        name: cluster
        schema:
          type: string
          minLength: 1
        description: The cluster's name, which may hold slashes.
        required: true
      - in: query
        name: ordering
        schema:
          type: array
          items:
            type: string
            enum:
            - -nodes
            - -value
            - nodes
            - value
        description: |+
          What to sort by, with `-` for descending. Unknown values come last.

        explode: false
        style: form
      - name: page
        in: query
        schema:
          type: integer
          minimum: 1
          default: 1
      - name: page_size
        in: query
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: value
        schema:
          type: string
        description: Only the group with this value.
      tags:
      - totals
      security:
      - token: []
      - session: []
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required:
                - count
                - next
                - previous
                - results
                - as_of
                - incomplete
                properties:
                  count:
                    type: integer
                  next:
                    type:
                    - string
                    - 'null'
                  previous:
                    type:
                    - string
                    - 'null'
                  results:
                    type: array
                    items:
                      $ref: '#/components/schemas/Group'
                  as_of:
                    type:
                    - string
                    - 'null'
                    format: date-time
                  incomplete:
                    type:
                    - string
                    - 'null'
                    description: Why the list may lack items. Null if it is whole.
          description: A page.
        '400':
          $ref: '#/components/responses/Error400'
        '401':
          $ref: '#/components/responses/Error401'
        '404':
          $ref: '#/components/responses/Error404'
        '429':
          $ref: '#/components/responses/Error429'
components:
  securitySchemes:
    session:
      type: apiKey
      in: cookie
      name: koordweb_session
      description: A signed-in browser. Anything but a GET also needs the `X-CSRFToken`
        header.
    token:
      type: http
      scheme: bearer
      description: From the tokens page or `koordweb token create`.
  responses:
    Error400:
      description: A parameter or the body cannot be used.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error401:
      description: There is no sign-in, or the token is not valid.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error403:
      description: The caller's role, or the cluster, does not allow it; or a browser
        sent no CSRF token.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error404:
      description: There is no such thing that the caller may see.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error409:
      description: It cannot be done in the present state.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error413:
      description: The request is too large.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error415:
      description: The body's media type is not accepted.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
    Error429:
      description: Too many requests, or too many questions or plans under way. `Retry-After`
        says how long to wait.
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
  schemas:
    AffectedPod:
      title: AffectedPod
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        effect:
          type: string
      required:
      - kind
      - namespace
      - name
      - effect
    Agreement:
      title: Agreement
      description: Over a cluster's recorded messages.
      type: object
      properties:
        compared:
          type: integer
        agreeing:
          type: integer
      required:
      - compared
      - agreeing
    BatchChange:
      title: BatchChange
      type: object
      properties:
        at:
          type: string
        resource:
          type: string
        before:
          anyOf:
          - type: integer
          - type: 'null'
        after:
          anyOf:
          - type: integer
          - type: 'null'
        term:
          anyOf:
          - type: string
          - type: 'null'
        pod:
          anyOf:
          - type: string
          - type: 'null'
          description: '`namespace/name`, where one pod accounts for most of it.'
        text:
          type: string
      required:
      - at
      - resource
      - before
      - after
      - term
      - pod
      - text
    BatchCharge:
      title: BatchCharge
      description: What one pod takes off the node's batch resources.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        basis:
          type: string
          description: '`metric`, `no-metric`, or `lingering` for a metric whose pod
            is gone.'
        charged:
          type: object
          additionalProperties:
            type: integer
      required:
      - namespace
      - name
      - basis
      - charged
    Blocker:
      title: Blocker
      type: object
      properties:
        plugin:
          type: string
        stage:
          type: string
        code:
          type: string
        reason:
          type: string
          description: In the scheduler's words, where it has any.
        amounts:
          type: array
          items:
            $ref: '#/components/schemas/Shortfall'
          default: []
        objects:
          type: array
          items:
            $ref: '#/components/schemas/Reference'
          default: []
        facts:
          type: array
          items:
            type: string
          default: []
      required:
      - plugin
      - stage
      - code
      - reason
    BulkBody:
      title: BulkBody
      description: Give `nodes` or `selector`. Only the annotations and fields that
        are given change, and null removes one.
      type: object
      properties:
        nodes:
          type: array
          items:
            type: string
          default: []
        selector:
          type: string
          default: ''
        reservation:
          anyOf:
          - type: object
          - type: 'null'
        system_qos:
          anyOf:
          - type: object
          - type: 'null'
        wave_size:
          type: integer
          minimum: 1
          maximum: 500
          default: 10
        pause_seconds:
          type: integer
          minimum: 0
          maximum: 3600
          default: 5
      required: []
      additionalProperties: false
    BulkDetail:
      title: BulkDetail
      type: object
      properties:
        id:
          type: integer
        at:
          type: string
        actor:
          type: string
        reason:
          type: string
        selector:
          type: string
        state:
          enum:
          - cancelled
          - done
          - halted
          - partial
          - running
        detail:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
        wave_size:
          type: integer
        pause_seconds:
          type: integer
        total:
          type: integer
        progress:
          type: object
          additionalProperties:
            type: integer
          description: How many nodes are in each state.
        undoes:
          anyOf:
          - type: integer
          - type: 'null'
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/TargetReport'
      required:
      - id
      - at
      - actor
      - reason
      - selector
      - state
      - detail
      - finished_at
      - wave_size
      - pause_seconds
      - total
      - progress
      - undoes
      - nodes
    BulkPreview:
      title: BulkPreview
      type: object
      properties:
        version:
          type: string
          description: Differs when the nodes, their annotations or their warnings
            do.
        selected:
          type: integer
        changing:
          type: integer
        refused:
          type: integer
        changed_since:
          type: integer
        groups:
          type: array
          items:
            $ref: '#/components/schemas/TopologyGroup'
        pending:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/VerdictChange'
          - type: 'null'
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Hazard'
        commands:
          type: array
          items:
            type: string
        manifest:
          type: string
      required:
      - version
      - selected
      - changing
      - refused
      - changed_since
      - groups
      - pending
      - warnings
      - commands
      - manifest
    BulkReport:
      title: BulkReport
      type: object
      properties:
        id:
          type: integer
        at:
          type: string
        actor:
          type: string
        reason:
          type: string
        selector:
          type: string
        state:
          enum:
          - cancelled
          - done
          - halted
          - partial
          - running
        detail:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
        wave_size:
          type: integer
        pause_seconds:
          type: integer
        total:
          type: integer
        progress:
          type: object
          additionalProperties:
            type: integer
          description: How many nodes are in each state.
        undoes:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - id
      - at
      - actor
      - reason
      - selector
      - state
      - detail
      - finished_at
      - wave_size
      - pause_seconds
      - total
      - progress
      - undoes
    Cause:
      title: Cause
      type: object
      properties:
        code:
          type: string
        plugin:
          type: string
        reason:
          type: string
        nodes:
          type: integer
          description: How many nodes it rules out, whether or not it is their first
            failure.
      required:
      - code
      - plugin
      - reason
      - nodes
    Change:
      title: Change
      description: A patch to one object, or its deletion.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        patch:
          type: array
          items:
            type: object
          default: []
        delete:
          type: boolean
          default: false
      required:
      - kind
      - namespace
      - name
    ChangeReport:
      title: ChangeReport
      description: An entry of the audit log.
      type: object
      properties:
        id:
          type: integer
        node:
          type: string
        at:
          type: string
        origin:
          enum:
          - koordweb
          - outside
        actor:
          anyOf:
          - type: string
          - type: 'null'
        reason:
          type: string
        diff:
          type: array
          items:
            $ref: '#/components/schemas/Difference'
        outcome:
          enum:
          - applied
          - conflict
          - failed
          - pending
          - unknown
        detail:
          type: string
        settled_at:
          anyOf:
          - type: string
          - type: 'null'
        confirmed:
          type: array
          items:
            type: string
          description: The warnings that the actor accepted.
        koordlet:
          anyOf:
          - enum:
            - no-topology
            - reported
            - superseded
            - waiting
          - type: 'null'
          description: Null unless the change was applied.
        bulk:
          anyOf:
          - type: integer
          - type: 'null'
        undoes:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - id
      - node
      - at
      - origin
      - actor
      - reason
      - diff
      - outcome
      - detail
      - settled_at
      - confirmed
      - koordlet
      - bulk
      - undoes
    Charge:
      title: Charge
      description: A part of a line's `reservations`, whose term is `idle`, or of
        one of its `others`.
      type: object
      properties:
        term:
          type: string
        resource:
          type: string
        amount:
          type: integer
        object:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
          description: Null where it is the node's own.
        reason:
          type: string
      required:
      - term
      - resource
      - amount
    Check:
      title: Check
      type: object
      properties:
        code:
          type: string
        test:
          type: string
        passed:
          anyOf:
          - type: boolean
          - type: 'null'
        pod:
          type: string
        reservation:
          type: string
        amounts:
          type: array
          items:
            $ref: '#/components/schemas/Shortfall'
          default: []
      required:
      - code
      - test
      - passed
      - pod
      - reservation
    Choice:
      title: Choice
      type: object
      properties:
        node:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The node that it would get. Among equals, the first by name.
            Null where none fits.
        is_certain:
          type: boolean
          default: false
          description: False where nodes tie, only some are scored, or something was
            left unchecked.
        tied:
          type: integer
          default: 0
          description: How many nodes have the highest total.
        feasible:
          type: integer
          default: 0
          description: How many nodes pass Filter.
        sampled:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: How many of them the scheduler scores, where that is not all.
        summary:
          type: array
          items:
            type: string
          default: []
        weights:
          type: object
          additionalProperties:
            type: integer
          default: {}
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/ScoredNode'
          default: []
          description: The best few, and those that were asked about.
        unchecked:
          type: array
          items:
            type: string
          default: []
          description: What the scores leave out.
      required: []
    ClusterReport:
      title: ClusterReport
      type: object
      properties:
        name:
          type: string
        url:
          type: string
        origin:
          type: string
          description: '`live`, `demo` or `dump`.'
        writable:
          type: boolean
        ready:
          type: boolean
          description: Whether the first sync and calculation have finished.
        as_of:
          anyOf:
          - type: string
          - type: 'null'
          description: The time up to which the cluster's changes are in the answers.
        stale:
          type: boolean
        kubernetes:
          anyOf:
          - type: string
          - type: 'null'
          description: The API server's version.
        koordinator:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ReleaseReport'
          description: For `scheduler` and `manager`.
        totals:
          anyOf:
          - $ref: '#/components/schemas/Totals'
          - type: 'null'
        kinds:
          type: array
          items:
            $ref: '#/components/schemas/FeedReport'
        problems:
          type: array
          items:
            type: string
          description: Why it is stale or was not imported, failing jobs, and up to
            20 objects that could not be decoded.
        captured_at:
          anyOf:
          - type: string
          - type: 'null'
          description: The time at which a dump is judged.
        dump:
          anyOf:
          - $ref: '#/components/schemas/ImportReport'
          - type: 'null'
        namespaces:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          default: null
          description: Those to which the caller is limited. Null for one who sees
            the whole cluster.
      required:
      - name
      - url
      - origin
      - writable
      - ready
      - as_of
      - stale
      - kubernetes
      - koordinator
      - totals
      - kinds
      - problems
      - captured_at
      - dump
    ComponentHealth:
      title: ComponentHealth
      type: object
      properties:
        name:
          type: string
        state:
          enum:
          - degraded
          - down
          - missing
          - ready
          - unknown
        ready:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        wanted:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        version:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - name
      - state
    ConfigPatch:
      title: ConfigPatch
      description: How to make the colocation change in koord-manager's ConfigMap.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        patch:
          anyOf:
          - type: object
          - type: 'null'
          description: A merge patch. Null where it would lose a value that koordweb
            does not keep; `command` never does.
        command:
          type: string
      required:
      - namespace
      - name
      - patch
      - command
    Cpu:
      title: Cpu
      type: object
      properties:
        id:
          type: integer
        holders:
          type: array
          items:
            type: string
          description: Their kinds. Empty for a CPU that nothing holds.
        contested:
          type: boolean
          description: Pinned although it is reserved, or pinned to two pods.
      required:
      - id
      - holders
      - contested
    CpuDetail:
      title: CpuDetail
      type: object
      properties:
        all:
          type: string
        reserved_by:
          $ref: '#/components/schemas/ReservedCpus'
        pinned:
          anyOf:
          - type: string
          - type: 'null'
        threads_per_core:
          type: integer
      required:
      - all
      - reserved_by
      - pinned
      - threads_per_core
    CpuMap:
      title: CpuMap
      type: object
      properties:
        zones:
          type: array
          items:
            $ref: '#/components/schemas/ZoneMap'
        holders:
          type: array
          items:
            $ref: '#/components/schemas/koordweb.engine.reports.cpu_map.Holder'
        shared:
          anyOf:
          - type: string
          - type: 'null'
          description: The pool that koordlet runs unpinned pods on. Null when pods
            could not be read.
        contested:
          type: string
        reservations_known:
          type: boolean
          description: Whether `holders` has every Reservation that holds CPUs.
      required:
      - zones
      - holders
      - shared
      - contested
      - reservations_known
    CpuSets:
      title: CpuSets
      type: object
      properties:
        reserved:
          type: string
        free:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - reserved
      - free
    DeviceHolder:
      title: DeviceHolder
      type: object
      properties:
        object:
          $ref: '#/components/schemas/Reference'
        amounts:
          type: object
          additionalProperties:
            type: integer
        virtual_functions:
          type: array
          items:
            type: string
      required:
      - object
      - amounts
      - virtual_functions
    DeviceReport:
      title: DeviceReport
      type: object
      properties:
        type:
          type: string
        minor:
          type: integer
        healthy:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Null where the node's Device was not read.
        capacity:
          type: object
          additionalProperties:
            type: integer
        holders:
          type: array
          items:
            $ref: '#/components/schemas/DeviceHolder'
        numa_zone:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        pcie_switch:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: string
          default: {}
        virtual_functions:
          type: integer
          default: 0
        taken_percent:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: Of the resource that it has least left of. Null if it is unhealthy,
            or pods or Reservations were not read.
      required:
      - type
      - minor
      - healthy
      - capacity
      - holders
    Difference:
      title: Difference
      description: One annotation's text on both sides. Null is absent.
      type: object
      properties:
        annotation:
          type: string
        before:
          anyOf:
          - type: string
          - type: 'null'
        after:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - annotation
      - before
      - after
    DomainReport:
      title: DomainReport
      type: object
      properties:
        layer:
          type: string
        name:
          type: string
        nodes:
          type: integer
        slots:
          type: integer
          description: How many members it could take. A node counts no more than
            the gang has.
        members:
          type: integer
          description: How many the plan puts here.
        is_nearest:
          type: boolean
          description: It is the one that is chosen or, without a plan, the one in
            the required layer with the most slots.
        children:
          type: array
          items:
            $ref: '#/components/schemas/DomainReport'
          description: Those with members first, then those with the most slots.
        more_children:
          type: integer
      required:
      - layer
      - name
      - nodes
      - slots
      - members
      - is_nearest
      - children
      - more_children
    Drain:
      title: Drain
      type: object
      properties:
        evicted:
          type: integer
        placed:
          type: integer
        stranded:
          type: array
          items:
            $ref: '#/components/schemas/Stranded'
        moves:
          type: array
          items:
            $ref: '#/components/schemas/koordweb.engine.whatif.answers.Move'
          default: []
        held:
          type: array
          items:
            $ref: '#/components/schemas/Held'
          default: []
      required:
      - evicted
      - placed
      - stranded
    DumpReport:
      title: DumpReport
      description: What a dump could not tell.
      type: object
      properties:
        missing:
          type: object
          additionalProperties:
            type: string
          default: {}
          description: By kind, why the dump cannot answer for it. Answers that need
            such a kind are unknown.
        assumptions:
          type: array
          items:
            type: string
          default: []
          description: What was taken for granted, such as that a kind of which the
            dump has none is empty.
        bad_objects:
          type: array
          items:
            $ref: '#/components/schemas/Skipped'
          default: []
          description: Objects that could not be read.
        skipped_files:
          type: array
          items:
            $ref: '#/components/schemas/Skipped'
          default: []
          description: Files that hold no API objects.
      required: []
    EditProblem:
      title: EditProblem
      description: The usual error, with whichever of these apply.
      type: object
      properties:
        code:
          type: string
        detail:
          type: string
        fields:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
          default: {}
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Hazard'
          default: []
        current:
          type: object
          additionalProperties:
            anyOf:
            - type: string
            - type: 'null'
          default: {}
        yours:
          type: object
          additionalProperties:
            anyOf:
            - type: string
            - type: 'null'
          default: {}
        change:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
      required:
      - code
      - detail
    Error:
      title: Error
      description: 'Some codes add fields: `invalid` has `fields`, or the `document`
        and `field` of a manifest.'
      type: object
      properties:
        code:
          type: string
          description: Stable, for programs.
        detail:
          type: string
          description: The cause and the next step, for people.
      required:
      - code
      - detail
    Eviction:
      title: Eviction
      type: object
      properties:
        node:
          type: string
        victims:
          type: array
          items:
            $ref: '#/components/schemas/Reference'
          description: Those that the scheduler would evict if it chose this node.
        broken_budgets:
          type: array
          items:
            $ref: '#/components/schemas/Reference'
          default: []
          description: The PodDisruptionBudgets that have fewer disruptions left than
            this takes.
      required:
      - node
      - victims
    EvictionRisk:
      title: EvictionRisk
      type: object
      properties:
        risk:
          type: string
          description: |-
            `high` if koordlet would take this pod at the last reported usage, `near` if little is missing for that, `low`,
            `off` where no rule applies to it, or `unknown`.
        headline:
          type: string
        reasons:
          type: array
          items:
            type: string
        measured_at:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - risk
      - headline
      - reasons
      - measured_at
    Explanation:
      title: Explanation
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        scheduler:
          type: string
        verdict:
          enum:
          - blocked
          - fits
          - unknown
        headline:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The code of the main cause.
        shortage:
          anyOf:
          - $ref: '#/components/schemas/Shortage'
          - type: 'null'
          default: null
          description: Where the main cause is a lack of one resource.
        root_cause:
          anyOf:
          - $ref: '#/components/schemas/RootCause'
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        summary:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        total_nodes:
          type: integer
        fitting_nodes:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        chosen:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The node that the scheduler would give it.
        choice:
          anyOf:
          - $ref: '#/components/schemas/Choice'
          - type: 'null'
          default: null
          description: Why that node, for a pod that fits and is placed alone.
        rejections:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
          default: []
          description: What turns the pod away whatever the node.
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          default: []
        funnel:
          type: array
          items:
            $ref: '#/components/schemas/FunnelStep'
          default: []
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeVerdict'
          default: []
        unchecked:
          type: array
          items:
            type: string
          default: []
        assumptions:
          type: array
          items:
            type: string
          default: []
        recorded:
          anyOf:
          - $ref: '#/components/schemas/Recorded'
          - type: 'null'
          default: null
        preemption:
          anyOf:
          - $ref: '#/components/schemas/Preemption'
          - type: 'null'
          default: null
        quota:
          anyOf:
          - $ref: '#/components/schemas/QuotaReport'
          - type: 'null'
          default: null
        gang:
          anyOf:
          - $ref: '#/components/schemas/GangReport'
          - type: 'null'
          default: null
        remedies:
          type: array
          items:
            $ref: '#/components/schemas/Remedy'
          default: []
        suggestions:
          type: array
          items:
            type: string
          default: []
        remedies_stopped_early:
          type: boolean
          default: false
      required:
      - kind
      - namespace
      - name
      - scheduler
      - verdict
      - headline
      - total_nodes
    FeedReport:
      title: FeedReport
      type: object
      properties:
        kind:
          type: string
        feed:
          type: string
        state:
          type: string
          description: '`listing`, `watching`, `absent`, `forbidden` or `failing`;
            in a dump `held`, `absent`, `empty` or `missing`.'
        detail:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - kind
      - feed
      - state
      - detail
    Figures:
      title: Figures
      description: Once koordlet and koord-manager have caught up. Null is absent
        or unknown, never zero.
      type: object
      properties:
        schedulable:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Shift'
        pinnable:
          $ref: '#/components/schemas/Shift'
        shared_pool:
          $ref: '#/components/schemas/Shift'
          description: How many CPUs koordlet runs unpinned pods on.
        shared_pool_requests:
          $ref: '#/components/schemas/Shift'
          description: What those pods request, in millicores.
        computed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Shift'
          description: Batch and mid.
      required:
      - schedulable
      - pinnable
      - shared_pool
      - shared_pool_requests
      - computed
    Finding:
      title: Finding
      type: object
      properties:
        code:
          type: string
        severity:
          enum:
          - error
          - info
          - warning
        title:
          type: string
          description: The same for every finding with this code.
        kind:
          type: string
        namespace:
          type: string
          default: ''
        name:
          type: string
        node:
          type: string
          default: ''
          description: The node that it is on or about, if any.
        evidence:
          type: string
        advice:
          type: string
        commands:
          type: array
          items:
            type: string
          description: kubectl commands, quoted for a POSIX shell.
        fix:
          type: string
          description: The advice, and a command on each further line.
      required:
      - code
      - severity
      - title
      - kind
      - name
      - evidence
      - advice
      - commands
      - fix
    FunnelStep:
      title: FunnelStep
      type: object
      properties:
        plugin:
          type: string
        stage:
          type: string
        refused:
          type: integer
        left:
          type: integer
        reasons:
          type: array
          items:
            type: string
      required:
      - plugin
      - stage
      - refused
      - left
      - reasons
    GangEntry:
      title: GangEntry
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        state:
          enum:
          - blocked
          - empty
          - fits
          - incomplete
          - running
          - unknown
        needed:
          anyOf:
          - type: integer
          - type: 'null'
        present:
          type: integer
        bound:
          type: integer
        headline:
          anyOf:
          - type: string
          - type: 'null'
        member:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          description: A waiting member, whose page explains the gang.
      required:
      - namespace
      - name
      - state
      - needed
      - present
      - bound
      - headline
      - member
    GangReport:
      title: GangReport
      type: object
      properties:
        name:
          type: string
          description: '`namespace/name`.'
        group:
          type: array
          items:
            type: string
          description: The gangs that start together, this one included.
        needed:
          anyOf:
          - type: integer
          - type: 'null'
          description: Null while no PodGroup or member gives a minimum.
        present:
          type: integer
        bound:
          type: integer
        satisfied:
          type: boolean
          description: It has started before, so its members are judged one by one.
        placed:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: How many members of the group found a place, where a round
            was tried.
        blocking_member:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
          description: The member that found none. The explanation's message, causes
            and nodes are that member's.
        order_matters:
          type: boolean
          default: false
          description: It starts in some orders of its unlike members, and not in
            others.
        network:
          anyOf:
          - $ref: '#/components/schemas/NetworkReport'
          - type: 'null'
          default: null
      required:
      - name
      - group
      - needed
      - present
      - bound
      - satisfied
    GpuCard:
      title: GpuCard
      type: object
      properties:
        minor:
          anyOf:
          - type: integer
          - type: 'null'
          description: Null where a holder was placed by another scheduler, which
            does not record the card that it got.
        healthy:
          type: boolean
        taken_percent:
          anyOf:
          - type: integer
          - type: 'null'
          description: Of its compute or its memory, whichever is more. Null if it
            is unhealthy, or its holders were not read.
        holders:
          type: array
          items:
            $ref: '#/components/schemas/GpuHolder'
      required:
      - minor
      - healthy
      - taken_percent
      - holders
    GpuGroup:
      title: GpuGroup
      type: object
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          description: Null where no label gives it, or there are several.
        cards:
          type: integer
          description: The healthy ones.
        unhealthy:
          type: integer
        free:
          anyOf:
          - type: number
          - type: 'null'
          description: In cards, with the unused parts of shared ones.
        free_cards:
          anyOf:
          - type: integer
          - type: 'null'
          description: Those of which nobody holds any part.
        pool:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        nodes:
          type: integer
          default: 0
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/Job'
          default: []
          description: One for each size that some node takes, largest first.
        unusable:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The free GPUs that a usual pod cannot use. Null where no pod
            asks for any, or `free` is unknown.
      required:
      - model
      - cards
      - unhealthy
      - free
      - free_cards
    GpuHolder:
      title: GpuHolder
      type: object
      properties:
        object:
          $ref: '#/components/schemas/Reference'
        percent:
          type: integer
          description: Of the card.
      required:
      - object
      - percent
    GpuPartitions:
      title: GpuPartitions
      type: object
      properties:
        enforced:
          type: boolean
        sets:
          type: array
          items:
            $ref: '#/components/schemas/LinkedGpus'
          description: Largest first.
      required:
      - enforced
      - sets
    GpuRoom:
      title: GpuRoom
      type: object
      properties:
        total:
          $ref: '#/components/schemas/GpuGroup'
        pool_label:
          anyOf:
          - type: string
          - type: 'null'
        groups:
          type: array
          items:
            $ref: '#/components/schemas/GpuGroup'
          description: By model and pool, largest first.
        usual_pods:
          type: array
          items:
            $ref: '#/components/schemas/UsualPod'
          description: The commonest sizes among the pods that ask for GPUs.
      required:
      - total
      - pool_label
      - groups
      - usual_pods
    Group:
      title: Group
      type: object
      properties:
        nodes:
          type: integer
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ResourceLine'
        requested_by_class:
          anyOf:
          - type: object
            additionalProperties:
              type: object
              additionalProperties:
                type: integer
          - type: 'null'
        computed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Recomputed'
        gpus:
          anyOf:
          - $ref: '#/components/schemas/NodeGpus'
          - type: 'null'
          description: Null where no node has any.
        value:
          anyOf:
          - type: string
          - type: 'null'
          description: Of the label that was grouped by. Null for the nodes that lack
            it.
      required:
      - nodes
      - resources
      - requested_by_class
      - computed
      - gpus
      - value
    Hazard:
      title: Hazard
      type: object
      properties:
        code:
          enum:
          - double_deduction
          - field_manager
          - no_topology
          - oversold
          - pinned_overlap
          - shared_pool
          - unchecked
        node:
          type: string
        detail:
          type: string
        needs_confirmation:
          type: boolean
          default: true
      required:
      - code
      - node
      - detail
    Health:
      title: Health
      type: object
      properties:
        scheduler:
          $ref: '#/components/schemas/ComponentHealth'
        manager:
          $ref: '#/components/schemas/ComponentHealth'
        koordlet:
          $ref: '#/components/schemas/ComponentHealth'
        version_skew:
          type: boolean
        nodes_with_topology:
          anyOf:
          - type: integer
          - type: 'null'
          description: How many nodes koordlet has reported the CPUs of.
      required:
      - scheduler
      - manager
      - koordlet
      - version_skew
      - nodes_with_topology
    Held:
      title: Held
      description: A pod whose eviction would be refused.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        node:
          type: string
        reason:
          type: string
      required:
      - namespace
      - name
      - node
      - reason
    Hit:
      title: Hit
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        detail:
          type: string
      required:
      - kind
      - namespace
      - name
      - detail
    ImportReport:
      title: ImportReport
      type: object
      properties:
        state:
          type: string
          description: '`receiving`, `waiting`, `reading`, `storing`, `done` or `failed`.'
        percent:
          type: integer
        error:
          anyOf:
          - type: string
          - type: 'null'
          description: Why it failed. Nothing of it was kept.
        files:
          type: array
          items:
            type: string
        uploaded_by:
          anyOf:
          - type: string
          - type: 'null'
          description: Null for a dump that `--from` named.
        assumptions:
          type: array
          items:
            type: string
        bad_objects:
          type: integer
          description: How many. The cluster's `dump/` lists them.
        skipped_files:
          type: integer
      required:
      - state
      - percent
      - error
      - files
      - uploaded_by
      - assumptions
      - bad_objects
      - skipped_files
    Job:
      title: Job
      description: Pods of whole GPUs, one to a node. They ask for nothing else, and
        tolerate the taints that set a pool apart.
      type: object
      properties:
        gpus_each:
          type: integer
        pods:
          anyOf:
          - type: integer
          - type: 'null'
          description: How many nodes the scheduler would let one onto. Null where
            that could be checked on none that has the cards.
      required:
      - gpus_each
      - pods
    LargestPod:
      title: LargestPod
      description: It asks for one resource, tolerates every taint and owns no Reservation.
      type: object
      properties:
        amount:
          type: integer
        reason:
          type: string
          description: What the scheduler says to the next size up.
      required:
      - amount
      - reason
    Limit:
      title: Limit
      description: One of Kubernetes' own ResourceQuotas, as its controller last counted.
      type: object
      properties:
        name:
          type: string
        hard:
          type: object
          additionalProperties:
            anyOf:
            - type: string
              pattern: \A(?:[0-9]{1,40}(?:m|[KMG]i|n|)\Z|\s*([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?\s*\Z)
            - type: integer
              minimum: -9223372036854775808
              maximum: 9223372036854775807
            - type: number
              minimum: -1.0e+30
              maximum: 1.0e+30
          description: As Kubernetes writes them.
        used:
          type: object
          additionalProperties:
            anyOf:
            - type: string
              pattern: \A(?:[0-9]{1,40}(?:m|[KMG]i|n|)\Z|\s*([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?\s*\Z)
            - type: integer
              minimum: -9223372036854775808
              maximum: 9223372036854775807
            - type: number
              minimum: -1.0e+30
              maximum: 1.0e+30
      required:
      - name
      - hard
      - used
    LinkedGpus:
      title: LinkedGpus
      type: object
      properties:
        minors:
          type: array
          items:
            type: integer
        score:
          type: integer
        ring_bandwidth:
          anyOf:
          - type: string
          - type: 'null'
        free:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether all are healthy and wholly unused. Null where pods
            or Reservations were not read.
      required:
      - minors
      - score
      - ring_bandwidth
      - free
    Links:
      title: Links
      type: object
      properties:
        clusters:
          type: string
        schema:
          type: string
        docs:
          type: string
      required:
      - clusters
      - schema
      - docs
    Loser:
      title: Loser
      description: A quota whose runtime, or a node whose batch or mid resource, falls
        below what its pods hold.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        resource:
          type: string
        before:
          anyOf:
          - type: integer
          - type: 'null'
        after:
          type: integer
        held:
          type: integer
      required:
      - kind
      - namespace
      - name
      - resource
      - before
      - after
      - held
    Match:
      title: Match
      type: object
      properties:
        namespace:
          type: string
        pod:
          type: string
        reservation:
          type: string
        outcome:
          enum:
          - inside
          - refused
          - unknown
          - usable
        headline:
          type: string
        failed:
          anyOf:
          - type: string
          - type: 'null'
          description: The code of the first check that fails.
        checks:
          type: array
          items:
            $ref: '#/components/schemas/Check'
      required:
      - namespace
      - pod
      - reservation
      - outcome
      - headline
      - failed
      - checks
    NamespaceReport:
      title: NamespaceReport
      type: object
      properties:
        pods:
          type: integer
          description: Those that have a node, and have not finished.
        unmeasured:
          type: integer
          description: Those without a fresh metric.
        cpu:
          $ref: '#/components/schemas/Use'
        memory:
          $ref: '#/components/schemas/Use'
        waste:
          anyOf:
          - type: number
          - type: 'null'
          description: 'For ranking: idle cores, plus one for each 4 GiB of idle memory.'
        name:
          type: string
        pending:
          anyOf:
          - type: integer
          - type: 'null'
        unreadable:
          type: integer
          description: Pods that could not be read, and are in no other figure.
        quotas:
          type: array
          items:
            $ref: '#/components/schemas/QuotaEntry'
          description: The ElasticQuotas that its pods belong to, or that a new pod
            would.
        resource_quotas:
          type: array
          items:
            $ref: '#/components/schemas/Limit'
      required:
      - pods
      - unmeasured
      - cpu
      - memory
      - waste
      - name
      - pending
      - unreadable
      - quotas
      - resource_quotas
    NamespaceUsage:
      title: NamespaceUsage
      type: object
      properties:
        pods:
          type: integer
          description: Those that have a node, and have not finished.
        unmeasured:
          type: integer
          description: Those without a fresh metric.
        cpu:
          $ref: '#/components/schemas/Use'
        memory:
          $ref: '#/components/schemas/Use'
        waste:
          anyOf:
          - type: number
          - type: 'null'
          description: 'For ranking: idle cores, plus one for each 4 GiB of idle memory.'
        name:
          type: string
        pending:
          anyOf:
          - type: integer
          - type: 'null'
        unreadable:
          type: integer
          description: Pods that could not be read, and are in no other figure.
      required:
      - pods
      - unmeasured
      - cpu
      - memory
      - waste
      - name
      - pending
      - unreadable
    NetworkReport:
      title: NetworkReport
      type: object
      properties:
        members:
          type: integer
          description: All that wait, since the plan has to place spare ones too.
        must_gather:
          anyOf:
          - type: string
          - type: 'null'
          description: The layer in one domain of which they all have to be.
        tree:
          $ref: '#/components/schemas/DomainReport'
        nodes_outside:
          type: integer
          description: Nodes that lack a layer's label, and so take no member.
      required:
      - members
      - must_gather
      - tree
      - nodes_outside
    NewNode:
      title: NewNode
      type: object
      properties:
        name:
          type: string
        like:
          type: string
      required:
      - name
      - like
    NodeCards:
      title: NodeCards
      type: object
      properties:
        name:
          type: string
        model:
          anyOf:
          - type: string
          - type: 'null'
        cards:
          type: array
          items:
            $ref: '#/components/schemas/GpuCard'
      required:
      - name
      - model
      - cards
    NodeChange:
      title: NodeChange
      type: object
      properties:
        name:
          type: string
        drained:
          type: boolean
        schedulable:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Shift'
        pinnable:
          $ref: '#/components/schemas/Shift'
        computed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Shift'
          description: Batch and mid, recomputed on both sides so that publishing
            lag is no difference.
        added:
          type: boolean
          default: false
      required:
      - name
      - drained
      - schedulable
      - pinnable
      - computed
    NodeDetail:
      title: NodeDetail
      type: object
      properties:
        name:
          type: string
        ready:
          type: boolean
        unschedulable:
          type: boolean
        labels:
          type: object
          additionalProperties:
            type: string
        allocatable:
          type: object
          additionalProperties:
            type: integer
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ResourceLine'
        requested_by_class:
          anyOf:
          - type: object
            additionalProperties:
              type: object
              additionalProperties:
                type: integer
          - type: 'null'
          description: Pods' requests by priority class. Null when pods could not
            be read.
        starting:
          type: array
          items:
            type: string
          description: '`namespace/name` of each pod that is scheduled here and still
            Pending.'
        reservation:
          anyOf:
          - $ref: '#/components/schemas/ReservationAnnotation'
          - type: 'null'
        system_qos:
          anyOf:
          - $ref: '#/components/schemas/SystemQosAnnotation'
          - type: 'null'
        cpus:
          anyOf:
          - $ref: '#/components/schemas/CpuSets'
          - type: 'null'
        cpu_detail:
          anyOf:
          - $ref: '#/components/schemas/CpuDetail'
          - type: 'null'
        computed:
          type: object
          additionalProperties:
            anyOf:
            - type: integer
            - type: 'null'
        reclaimed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Reclaimed'
        gpus:
          anyOf:
          - $ref: '#/components/schemas/NodeGpus'
          - type: 'null'
        unknown:
          type: object
          additionalProperties:
            type: string
          description: 'By kind: why some of this node''s objects could not be read.'
        assumptions:
          type: array
          items:
            type: string
          description: Set where a component's release was not read as it stands.
        charges:
          type: array
          items:
            $ref: '#/components/schemas/Charge'
        largest_pods:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/LargestPod'
          description: For cpu and memory, where a single pod cannot have all that
            is free.
        settings:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Setting'
        batch_charges:
          type: array
          items:
            $ref: '#/components/schemas/BatchCharge'
        pods:
          type: array
          items:
            $ref: '#/components/schemas/PodReport'
        measured_at:
          anyOf:
          - type: string
          - type: 'null'
          description: When koordlet measured the pods' usage.
        reservations:
          type: array
          items:
            $ref: '#/components/schemas/ReservationReport'
        cpu_map:
          anyOf:
          - $ref: '#/components/schemas/CpuMap'
          - type: 'null'
        devices:
          type: array
          items:
            $ref: '#/components/schemas/DeviceReport'
        gpu_partitions:
          anyOf:
          - $ref: '#/components/schemas/GpuPartitions'
          - type: 'null'
      required:
      - name
      - ready
      - unschedulable
      - labels
      - allocatable
      - resources
      - requested_by_class
      - starting
      - reservation
      - system_qos
      - cpus
      - cpu_detail
      - computed
      - reclaimed
      - gpus
      - unknown
      - assumptions
      - charges
      - largest_pods
      - settings
      - batch_charges
      - pods
      - measured_at
      - reservations
      - cpu_map
      - devices
      - gpu_partitions
    NodeGpus:
      title: NodeGpus
      description: The cards of a node, or of several.
      type: object
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          description: Null where no label gives it, or there are several.
        cards:
          type: integer
          description: The healthy ones.
        unhealthy:
          type: integer
        free:
          anyOf:
          - type: number
          - type: 'null'
          description: In cards, with the unused parts of shared ones.
        free_cards:
          anyOf:
          - type: integer
          - type: 'null'
          description: Those of which nobody holds any part.
      required:
      - model
      - cards
      - unhealthy
      - free
      - free_cards
    NodeReport:
      title: NodeReport
      type: object
      properties:
        name:
          type: string
        ready:
          type: boolean
        unschedulable:
          type: boolean
        labels:
          type: object
          additionalProperties:
            type: string
        allocatable:
          type: object
          additionalProperties:
            type: integer
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ResourceLine'
        requested_by_class:
          anyOf:
          - type: object
            additionalProperties:
              type: object
              additionalProperties:
                type: integer
          - type: 'null'
          description: Pods' requests by priority class. Null when pods could not
            be read.
        starting:
          type: array
          items:
            type: string
          description: '`namespace/name` of each pod that is scheduled here and still
            Pending.'
        reservation:
          anyOf:
          - $ref: '#/components/schemas/ReservationAnnotation'
          - type: 'null'
        system_qos:
          anyOf:
          - $ref: '#/components/schemas/SystemQosAnnotation'
          - type: 'null'
        cpus:
          anyOf:
          - $ref: '#/components/schemas/CpuSets'
          - type: 'null'
        cpu_detail:
          anyOf:
          - $ref: '#/components/schemas/CpuDetail'
          - type: 'null'
        computed:
          type: object
          additionalProperties:
            anyOf:
            - type: integer
            - type: 'null'
        reclaimed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Reclaimed'
        gpus:
          anyOf:
          - $ref: '#/components/schemas/NodeGpus'
          - type: 'null'
        unknown:
          type: object
          additionalProperties:
            type: string
          description: 'By kind: why some of this node''s objects could not be read.'
        assumptions:
          type: array
          items:
            type: string
          description: Set where a component's release was not read as it stands.
      required:
      - name
      - ready
      - unschedulable
      - labels
      - allocatable
      - resources
      - requested_by_class
      - starting
      - reservation
      - system_qos
      - cpus
      - cpu_detail
      - computed
      - reclaimed
      - gpus
      - unknown
      - assumptions
    NodeVerdict:
      title: NodeVerdict
      type: object
      properties:
        name:
          type: string
        fits:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Null where nothing refused the pod, but something was left
            unchecked.
        plugin:
          anyOf:
          - type: string
          - type: 'null'
        stage:
          anyOf:
          - type: string
          - type: 'null'
        reasons:
          type: array
          items:
            type: string
          description: Of the first failure, which is all that the scheduler reports.
        blockers:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
        unchecked:
          type: array
          items:
            type: string
        devices:
          anyOf:
          - type: object
            additionalProperties:
              type: array
              items:
                type: integer
          - type: 'null'
          default: null
          description: By type, the minors of the devices that the pod would get.
            Null where it does not fit, or gets none.
        scores:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
          default: null
          description: Each plugin's score times its weight. Null where it does not
            pass Filter.
        alike:
          type: integer
          default: 1
          description: How many of the cluster's nodes have the same verdict and blockers,
            this one included.
      required:
      - name
      - fits
      - plugin
      - stage
      - reasons
      - blockers
      - unchecked
    Obstacle:
      title: Obstacle
      description: A pod, budget or total that stands in the way of a plan, or of
        a better one.
      type: object
      properties:
        code:
          type: string
        reason:
          type: string
        about:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
        nodes:
          type: array
          items:
            type: string
          default: []
          description: The nodes that it rules out.
      required:
      - code
      - reason
    PastWait:
      title: PastWait
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
        ended_at:
          type: string
        waited_seconds:
          anyOf:
          - type: integer
          - type: 'null'
        node:
          anyOf:
          - type: string
          - type: 'null'
          description: Null for a pod that went without getting one.
        verdict:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
        headline:
          type: string
        summary:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - namespace
      - name
      - created_at
      - ended_at
      - waited_seconds
      - node
      - verdict
      - cause
      - headline
      - summary
    PendingEntry:
      title: PendingEntry
      description: An explanation without its nodes, preemption and remedies.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        scheduler:
          type: string
        verdict:
          enum:
          - blocked
          - fits
          - unknown
        headline:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The code of the main cause.
        shortage:
          anyOf:
          - $ref: '#/components/schemas/Shortage'
          - type: 'null'
          default: null
          description: Where the main cause is a lack of one resource.
        root_cause:
          anyOf:
          - $ref: '#/components/schemas/RootCause'
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        summary:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        total_nodes:
          type: integer
        fitting_nodes:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        chosen:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The node that the scheduler would give it.
        choice:
          anyOf:
          - $ref: '#/components/schemas/Choice'
          - type: 'null'
          default: null
          description: Why that node, for a pod that fits and is placed alone.
        rejections:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
          default: []
          description: What turns the pod away whatever the node.
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          default: []
        funnel:
          type: array
          items:
            $ref: '#/components/schemas/FunnelStep'
          default: []
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeVerdict'
          default: []
        unchecked:
          type: array
          items:
            type: string
          default: []
        assumptions:
          type: array
          items:
            type: string
          default: []
        recorded:
          anyOf:
          - $ref: '#/components/schemas/Recorded'
          - type: 'null'
          default: null
        preemption:
          anyOf:
          - $ref: '#/components/schemas/Preemption'
          - type: 'null'
          default: null
        quota:
          anyOf:
          - $ref: '#/components/schemas/QuotaReport'
          - type: 'null'
          default: null
        gang:
          anyOf:
          - $ref: '#/components/schemas/GangReport'
          - type: 'null'
          default: null
        remedies:
          type: array
          items:
            $ref: '#/components/schemas/Remedy'
          default: []
        suggestions:
          type: array
          items:
            type: string
          default: []
        remedies_stopped_early:
          type: boolean
          default: false
        url:
          type: string
          description: Of the full explanation.
      required:
      - kind
      - namespace
      - name
      - scheduler
      - verdict
      - headline
      - total_nodes
      - url
    PendingGroup:
      title: PendingGroup
      type: object
      properties:
        key:
          type: string
        title:
          type: string
        namespace:
          anyOf:
          - type: string
          - type: 'null'
          description: Null for a cause, which spans namespaces.
        verdict:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
        count:
          type: integer
        oldest:
          anyOf:
          - type: string
          - type: 'null'
        example:
          $ref: '#/components/schemas/Reference'
        headline:
          type: string
          description: The example's.
      required:
      - key
      - title
      - namespace
      - verdict
      - cause
      - count
      - oldest
      - example
      - headline
    Placement:
      title: Placement
      description: A waiting Pod or Reservation takes its place, after all moves.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        to:
          type: string
        kind:
          type: string
          default: Pod
        requests:
          type: object
          additionalProperties:
            type: integer
          default: {}
      required:
      - namespace
      - name
      - to
    Plan:
      title: Plan
      description: 'Its steps come in this order: `add`, `moves`, `placements`, `remove`.'
      type: object
      properties:
        goal:
          enum:
          - add
          - remove
          - start
        at:
          type: string
        found:
          type: boolean
          description: Whether there is a plan. One with no moves or no new nodes
            says that none are needed.
        headline:
          type: string
        count:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: 'What the goal is measured by: moves, nodes removed or nodes
            added. Null where there is no plan.'
        bound:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: No plan has fewer moves, removes more nodes or adds fewer.
            It may be out of reach.
        moves:
          type: array
          items:
            $ref: '#/components/schemas/koordweb.engine.plans.plan.Move'
          default: []
        placements:
          type: array
          items:
            $ref: '#/components/schemas/Placement'
          default: []
        remove:
          type: array
          items:
            type: string
          default: []
        add:
          type: array
          items:
            $ref: '#/components/schemas/NewNode'
          default: []
        obstacles:
          type: array
          items:
            $ref: '#/components/schemas/Obstacle'
          default: []
        unchecked:
          type: array
          items:
            type: string
          default: []
        stopped_early:
          type: boolean
          default: false
          description: The search was cancelled, and this is its best so far. It is
            proved like any other.
      required:
      - goal
      - at
      - found
      - headline
    PlanDetail:
      title: PlanDetail
      type: object
      properties:
        id:
          type: integer
        url:
          type: string
        owner:
          type: string
        created_at:
          type: string
        question:
          $ref: '#/components/schemas/PlanQuestion'
        state:
          enum:
          - broken
          - cancelled
          - done
          - failed
          - holds
          - no-plan
          - searching
          - waiting
        percent:
          type: integer
          description: Of the search.
        headline:
          anyOf:
          - type: string
          - type: 'null'
          description: The answer, or why the search failed.
        checked_at:
          anyOf:
          - type: string
          - type: 'null'
          description: Up to when the cluster's changes are in `state` and `review`.
        followed:
          type: boolean
          description: Whether it is still being checked as the cluster changes.
        plan:
          anyOf:
          - $ref: '#/components/schemas/Plan'
          - type: 'null'
        review:
          anyOf:
          - $ref: '#/components/schemas/Review'
          - type: 'null'
        recipe:
          anyOf:
          - $ref: '#/components/schemas/Recipe'
          - type: 'null'
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/TouchedNode'
        script:
          anyOf:
          - type: string
          - type: 'null'
          description: The recipe's steps, for `sh`. Null where kubectl has nothing
            to do, or a step no longer holds.
        abandon_script:
          anyOf:
          - type: string
          - type: 'null'
        job_error:
          anyOf:
          - type: string
          - type: 'null'
          description: Why its job last failed, while that is being tried again.
      required:
      - id
      - url
      - owner
      - created_at
      - question
      - state
      - percent
      - headline
      - checked_at
      - followed
      - plan
      - review
      - recipe
      - nodes
      - script
      - abandon_script
      - job_error
    PlanQuestion:
      title: PlanQuestion
      description: What a plan was asked to do.
      type: object
      properties:
        goal:
          enum:
          - add
          - remove
          - start
        subject:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
          description: 'For `start`: a waiting Pod, which brings its gang, or a Gang
            or Reservation. None with a manifest.'
        selector:
          type: string
          default: ''
          description: 'For `remove` and `add`: the labels of the nodes to give back
            or to copy.'
        exclude_namespaces:
          type: array
          items:
            type: string
          default: []
        exclude_labels:
          type: array
          items:
            type: string
          default: []
          description: Label selectors. A pod that matches any of them stays.
        exclude_nodes:
          type: array
          items:
            type: string
          default: []
          description: No pod leaves these or is sent to them, and they are neither
            removed nor copied.
        max_moves:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        allow_local_data:
          type: boolean
          default: false
          description: Whether pods with an emptyDir or hostPath volume may move.
      required:
      - goal
      additionalProperties: false
    PlanRequest:
      title: PlanRequest
      description: '`start` takes a `subject` or a `manifest`.'
      type: object
      properties:
        goal:
          enum:
          - add
          - remove
          - start
        subject:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
          description: 'For `start`: a waiting Pod, which brings its gang, or a Gang
            or Reservation. None with a manifest.'
        selector:
          type: string
          default: ''
          description: 'For `remove` and `add`: the labels of the nodes to give back
            or to copy.'
        exclude_namespaces:
          type: array
          items:
            type: string
          default: []
        exclude_labels:
          type: array
          items:
            type: string
          default: []
          description: Label selectors. A pod that matches any of them stays.
        exclude_nodes:
          type: array
          items:
            type: string
          default: []
          description: No pod leaves these or is sent to them, and they are neither
            removed nor copied.
        max_moves:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        allow_local_data:
          type: boolean
          default: false
          description: Whether pods with an emptyDir or hostPath volume may move.
        manifest:
          default: null
          description: YAML or JSON as text, or one object.
      required:
      - goal
      additionalProperties: false
    PlanSummary:
      title: PlanSummary
      type: object
      properties:
        id:
          type: integer
        url:
          type: string
        owner:
          type: string
        created_at:
          type: string
        question:
          $ref: '#/components/schemas/PlanQuestion'
        state:
          enum:
          - broken
          - cancelled
          - done
          - failed
          - holds
          - no-plan
          - searching
          - waiting
        percent:
          type: integer
          description: Of the search.
        headline:
          anyOf:
          - type: string
          - type: 'null'
          description: The answer, or why the search failed.
        checked_at:
          anyOf:
          - type: string
          - type: 'null'
          description: Up to when the cluster's changes are in `state` and `review`.
        followed:
          type: boolean
          description: Whether it is still being checked as the cluster changes.
      required:
      - id
      - url
      - owner
      - created_at
      - question
      - state
      - percent
      - headline
      - checked_at
      - followed
    PlannedNode:
      title: PlannedNode
      type: object
      properties:
        node:
          type: string
        diff:
          type: array
          items:
            $ref: '#/components/schemas/Difference'
          default: []
        amounts:
          anyOf:
          - $ref: '#/components/schemas/Figures'
          - type: 'null'
          default: null
        pods:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/AffectedPod'
          - type: 'null'
          default: null
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Hazard'
          default: []
        refusal:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Why this node cannot take the edit. One refusal stops the whole
            edit from starting.
        changed_since:
          anyOf:
          - type: object
            additionalProperties:
              anyOf:
              - type: string
              - type: 'null'
          - type: 'null'
          default: null
          description: 'For a node that an undo leaves alone: the annotations that
            someone has changed since, as they are now.'
      required:
      - node
    PodReport:
      title: PodReport
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        phase:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
        scheduler:
          type: string
        workload:
          anyOf:
          - type: string
          - type: 'null'
          description: Its kind and name, as in `Deployment web`.
        labels:
          type: object
          additionalProperties:
            type: string
        requests:
          type: object
          additionalProperties:
            type: integer
        priority_class:
          type: string
        qos_class:
          type: string
        derivation:
          type: string
          description: How the two classes were arrived at.
        pinned_cpus:
          type: string
        reservation:
          anyOf:
          - type: string
          - type: 'null'
        usage:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
          default: null
          description: As koordlet last measured it. Given among a node's pods, and
            null for a pod without a metric.
      required:
      - namespace
      - name
      - node
      - phase
      - created_at
      - scheduler
      - workload
      - labels
      - requests
      - priority_class
      - qos_class
      - derivation
      - pinned_cpus
      - reservation
    PoolUsage:
      title: PoolUsage
      type: object
      properties:
        pods:
          type: integer
          description: Those that have a node, and have not finished.
        unmeasured:
          type: integer
          description: Those without a fresh metric.
        cpu:
          $ref: '#/components/schemas/Use'
        memory:
          $ref: '#/components/schemas/Use'
        waste:
          anyOf:
          - type: number
          - type: 'null'
          description: 'For ranking: idle cores, plus one for each 4 GiB of idle memory.'
        name:
          anyOf:
          - type: string
          - type: 'null'
          description: Null for the nodes that lack the label.
        label:
          anyOf:
          - type: string
          - type: 'null'
        nodes:
          type: integer
      required:
      - pods
      - unmeasured
      - cpu
      - memory
      - waste
      - name
      - label
      - nodes
    Preemption:
      title: Preemption
      type: object
      properties:
        helps:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Null where that hangs on something unchecked.
        detail:
          type: string
        plugin:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/Eviction'
          default: []
          description: For a pod, any one of these makes room, and the scheduler prefers
            the first. A gang needs them all.
        more_nodes:
          type: boolean
          default: false
        chosen:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The node on which the scheduler would evict for a pod. Null
            where the objects do not decide that.
        notes:
          type: array
          items:
            type: string
          default: []
      required:
      - helps
      - detail
    Preview:
      title: Preview
      type: object
      properties:
        node:
          type: string
        diff:
          type: array
          items:
            $ref: '#/components/schemas/Difference'
          description: Empty when the node is already as asked.
        amounts:
          $ref: '#/components/schemas/Figures'
        pods:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/AffectedPod'
          - type: 'null'
          description: Null when the node's pods could not be read.
        pending:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/VerdictChange'
          - type: 'null'
          description: Pending pods whose verdict changes. Null when they could not
            be compared.
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Hazard'
        server_check:
          $ref: '#/components/schemas/ServerCheck'
        commands:
          type: array
          items:
            type: string
        manifest:
          type: string
      required:
      - node
      - diff
      - amounts
      - pods
      - pending
      - warnings
      - server_check
      - commands
      - manifest
    Question:
      title: Question
      description: Give at least one part. As `multipart/form-data`, `manifest` may
        be a file.
      type: object
      properties:
        manifest:
          default: null
        annotations:
          anyOf:
          - type: object
            additionalProperties:
              type: object
              additionalProperties:
                anyOf:
                - type: string
                - type: object
                - type: 'null'
          - type: 'null'
          default: null
        colocation:
          anyOf:
          - type: object
          - type: 'null'
          default: null
        drain:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          default: null
        koordinator:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        each:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
        pool:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        drain_selector:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        delete:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          default: null
        add_nodes:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    QuotaEntry:
      title: QuotaEntry
      type: object
      properties:
        name:
          type: string
        namespace:
          type: string
        parent:
          anyOf:
          - type: string
          - type: 'null'
        depth:
          type: integer
        lends:
          type: boolean
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/QuotaLine'
          description: Empty where `problem` says why nothing could be worked out.
        borrowed:
          type: object
          additionalProperties:
            type: integer
          description: What it uses beyond its min.
        pending_pods:
          anyOf:
          - type: integer
          - type: 'null'
        problem:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        limited_by:
          type: string
          default: runtime
          description: Or `max`, where runtime quotas are switched off.
      required:
      - name
      - namespace
      - parent
      - depth
      - lends
      - resources
      - borrowed
      - pending_pods
    QuotaLevel:
      title: QuotaLevel
      type: object
      properties:
        name:
          type: string
        namespace:
          type: string
        lends:
          type: boolean
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/QuotaLine'
      required:
      - name
      - namespace
      - lends
      - resources
    QuotaLine:
      title: QuotaLine
      description: One resource of one quota.
      type: object
      properties:
        pool:
          type: integer
          description: 'What it divides with its siblings: its parent''s runtime,
            or at the top what the cluster has for quotas.'
        min:
          type: integer
        guaranteed:
          type: integer
          description: Its min, scaled down where the siblings' minimums exceed the
            pool.
        max:
          type: integer
        demand:
          type: integer
          description: What its pods and children want, pending ones included, up
            to its max.
        weight:
          type: integer
        runtime:
          type: integer
        used:
          type: integer
      required:
      - pool
      - min
      - guaranteed
      - max
      - demand
      - weight
      - runtime
      - used
    QuotaReport:
      title: QuotaReport
      type: object
      properties:
        name:
          type: string
        chosen_by:
          type: string
          description: '`label` or `namespace`.'
        limited_by:
          type: string
          description: '`runtime`, or `max` where runtime quotas are switched off.'
        checks_ancestors:
          type: boolean
        asked:
          type: object
          additionalProperties:
            type: integer
        levels:
          type: array
          items:
            $ref: '#/components/schemas/QuotaLevel'
          description: From the top of the tree down to the pod's own quota.
      required:
      - name
      - chosen_by
      - limited_by
      - checks_ancestors
      - asked
      - levels
    Recipe:
      title: Recipe
      type: object
      properties:
        steps:
          type: array
          items:
            $ref: '#/components/schemas/RecipeStep'
          default: []
          description: In order, for one shell that stops at the first failure. The
            last cleans up.
        abandon:
          type: array
          items:
            $ref: '#/components/schemas/RecipeStep'
          default: []
          description: Takes back all but the moves that have happened, at any point.
        cautions:
          type: array
          items:
            type: string
          default: []
          description: What can go wrong on this cluster.
      required: []
    RecipeStep:
      title: RecipeStep
      type: object
      properties:
        title:
          type: string
        commands:
          type: array
          items:
            type: string
          default: []
          description: For a POSIX shell, with their manifests inline. None where
            the step is not kubectl's to do.
      required:
      - title
    Reclaimed:
      title: Reclaimed
      description: A batch or mid resource.
      type: object
      properties:
        state:
          type: string
          description: '`computed`, or why there is no figure.'
        detail:
          anyOf:
          - type: string
          - type: 'null'
        published:
          anyOf:
          - type: integer
          - type: 'null'
        computed:
          anyOf:
          - type: integer
          - type: 'null'
        policy:
          anyOf:
          - type: string
          - type: 'null'
        terms:
          type: array
          items:
            $ref: '#/components/schemas/Term'
        gap_is_normal:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          description: Whether the two are as close as koord-manager's update threshold
            keeps them. Null where that cannot be said.
        zones:
          type: array
          items:
            $ref: '#/components/schemas/ZoneBatch'
          default: []
      required:
      - state
      - detail
      - published
      - computed
      - policy
      - terms
    Recomputed:
      title: Recomputed
      type: object
      properties:
        amount:
          anyOf:
          - type: integer
          - type: 'null'
        nodes:
          type: integer
          description: How many nodes have a figure.
      required:
      - amount
      - nodes
    Recorded:
      title: Recorded
      description: What the scheduler itself last wrote on the object. It plays no
        part in the verdict.
      type: object
      properties:
        message:
          type: string
        at:
          anyOf:
          - type: string
          - type: 'null'
        agrees:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          description: Whether its first sentence is ours. Null where koordweb has
            no verdict, or the text is not one to compare.
      required:
      - message
      - at
    Recreated:
      title: Recreated
      description: A running pod that another release would refuse. It stands for
        so many `pods` of its controller.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        node:
          type: string
        pods:
          type: integer
        reason:
          type: string
      required:
      - namespace
      - name
      - node
      - pods
      - reason
    Reference:
      title: Reference
      description: An object of the cluster.
      type: object
      properties:
        kind:
          type: string
        name:
          type: string
        namespace:
          type: string
          default: ''
      required:
      - kind
      - name
    Refused:
      title: Refused
      description: A document that the cluster would not accept, and that was therefore
        left out.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        message:
          type: string
      required:
      - kind
      - namespace
      - name
      - message
    ReleaseReport:
      title: ReleaseReport
      type: object
      properties:
        release:
          type: string
        tag:
          anyOf:
          - type: string
          - type: 'null'
        assumption:
          anyOf:
          - type: string
          - type: 'null'
          description: Set where the release was not read from the image's tag as
            it stands.
      required:
      - release
      - tag
      - assumption
    Remedy:
      title: Remedy
      description: Changes after which the pod fits. The engine has run again with
        them applied.
      type: object
      properties:
        code:
          type: string
        text:
          type: string
        opens:
          type: integer
          description: How many nodes can then take it.
        cost:
          type: string
        changes:
          type: array
          items:
            $ref: '#/components/schemas/Change'
        commands:
          type: array
          items:
            type: string
          description: To be run in order. Where they are not enough, `note` says
            what else to do.
        note:
          type: string
        operator_url:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'For a viewer of some namespaces who cannot carry it out: the
            page to pass on to the operator.'
      required:
      - code
      - text
      - opens
      - cost
      - changes
      - commands
      - note
    Replicas:
      title: Replicas
      type: object
      properties:
        wanted:
          anyOf:
          - type: integer
          - type: 'null'
        fit:
          anyOf:
          - type: integer
          - type: 'null'
        exact:
          type: boolean
          default: true
          description: False when more may fit than were counted.
        limit:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: What stops the next one.
      required:
      - wanted
      - fit
    ReservationAnnotation:
      title: ReservationAnnotation
      type: object
      properties:
        text:
          type: string
        cpus:
          type: string
          description: The CPU list on the Node, in canonical form.
        problem:
          anyOf:
          - type: string
          - type: 'null'
          description: Why Koordinator ignores the annotation, or part of it.
        reported:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether koordlet's copy on the NodeResourceTopology says the
            same. Null without a topology.
        apply_policy:
          type: string
          description: '`Default` or `ReservedCPUsOnly`, whichever the written word
            behaves as.'
        amount:
          type: object
          additionalProperties:
            type: integer
      required:
      - text
      - cpus
      - problem
      - reported
      - apply_policy
      - amount
    ReservationBody:
      title: ReservationBody
      description: '`node.koordinator.sh/reservation`. Other keys are kept.'
      type: object
      properties:
        resources:
          anyOf:
          - type: object
            additionalProperties:
              anyOf:
              - type: string
              - type: number
              - type: 'null'
          - type: 'null'
          default: null
        reservedCPUs:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        applyPolicy:
          anyOf:
          - enum:
            - ''
            - Default
            - ReservedCPUsOnly
          - type: 'null'
          default: null
      required: []
    ReservationReport:
      title: ReservationReport
      type: object
      properties:
        name:
          type: string
        phase:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
        policy:
          type: string
        allocate_once:
          type: boolean
        owners:
          type: array
          items:
            type: string
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
        overridden_expires:
          anyOf:
          - type: string
          - type: 'null'
          description: Its `expires`, where its `ttl` makes it lapse at another time
            or never.
        reserved:
          type: object
          additionalProperties:
            type: integer
          description: What it holds when Available, and otherwise what it asks or
            asked for.
        allocated:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
          description: Summed from its pods. Null when it holds nothing on a node,
            or when pods could not be read.
        idle:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
        pods:
          type: array
          items:
            type: string
        unmatchable:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - name
      - phase
      - node
      - policy
      - allocate_once
      - owners
      - expires_at
      - overridden_expires
      - reserved
      - allocated
      - idle
      - pods
      - unmatchable
    ReservedCpus:
      title: ReservedCpus
      description: 'The sources overlap: the scheduler withholds their union.'
      type: object
      properties:
        kubelet:
          type: string
        kubelet_pods:
          type: string
        reservation:
          type: string
        system_qos:
          type: string
      required:
      - kubelet
      - kubelet_pods
      - reservation
      - system_qos
    ResourceLine:
      title: ResourceLine
      description: One resource, from capacity down to what the scheduler finds free.
        Null is unknown.
      type: object
      properties:
        capacity:
          type: integer
        kubelet_reserved:
          type: integer
        amplified:
          type: integer
          description: What is added to allocatable beyond the machine's own.
        annotation_reserved:
          type: integer
        allocatable:
          type: integer
        pods:
          anyOf:
          - type: integer
          - type: 'null'
        reservations:
          anyOf:
          - type: integer
          - type: 'null'
          description: What Reservations hold, and the pods inside them leave idle.
        others:
          type: object
          additionalProperties:
            type: integer
          description: |-
            What else is taken off: `held_back`, `counted_twice`, `overflow` (negative), `other_names`, `pinned` and
            `unpinnable`.
        free:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - capacity
      - kubelet_reserved
      - amplified
      - annotation_reserved
      - allocatable
      - pods
      - reservations
      - others
      - free
    Review:
      title: Review
      description: A plan's steps on a later state of the cluster. Each list runs
        beside the plan's of the same name.
      type: object
      properties:
        add:
          type: array
          items:
            $ref: '#/components/schemas/StepStatus'
          default: []
        moves:
          type: array
          items:
            $ref: '#/components/schemas/StepStatus'
          default: []
        placements:
          type: array
          items:
            $ref: '#/components/schemas/StepStatus'
          default: []
        remove:
          type: array
          items:
            $ref: '#/components/schemas/StepStatus'
          default: []
      required: []
    Rewrite:
      title: Rewrite
      description: One field of the pod that admission would change. Null is absent.
      type: object
      properties:
        by:
          type: string
        field:
          type: string
        before: {}
        after: {}
      required:
      - by
      - field
      - before
      - after
    Rollout:
      title: Rollout
      description: How a workload's new pods replace those that it already has.
      type: object
      properties:
        strategy:
          type: string
        running:
          type: integer
        completes:
          anyOf:
          - type: boolean
          - type: 'null'
        detail:
          type: string
      required:
      - strategy
      - running
      - completes
      - detail
    RootCause:
      title: RootCause
      description: What has to be put right, where that is not what the scheduler
        complains of.
      type: object
      properties:
        code:
          type: string
        text:
          type: string
        advice:
          type: string
      required:
      - code
      - text
      - advice
    Sample:
      title: Sample
      description: Null is unknown. Stored samples stay readable, so a new field needs
        a default.
      type: object
      properties:
        at:
          type: string
        nodes:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        pending:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        cpu_allocatable:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        cpu_requested:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        memory_allocatable:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        memory_requested:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        batch_cpu_allocatable:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        batch_cpu_requested:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        batch_memory_allocatable:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        batch_memory_requested:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        gpu_allocatable:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: In percent of a card, like the next.
        gpu_requested:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
      required:
      - at
    ScoredNode:
      title: ScoredNode
      type: object
      properties:
        name:
          type: string
        total:
          type: integer
        scores:
          type: object
          additionalProperties:
            type: integer
          description: Each plugin's score times its weight.
      required:
      - name
      - total
      - scores
    ServerCheck:
      title: ServerCheck
      description: The API server's answer to a dry run of the patch.
      type: object
      properties:
        state:
          enum:
          - accepted
          - refused
          - skipped
          - unreachable
        detail:
          type: string
      required:
      - state
      - detail
    Setting:
      title: Setting
      type: object
      properties:
        value:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
        origin:
          type: string
      required:
      - value
      - origin
    Shift:
      title: Shift
      description: Null is absent, or unknown.
      type: object
      properties:
        before:
          anyOf:
          - type: integer
          - type: 'null'
        after:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - before
      - after
    Shortage:
      title: Shortage
      description: How the nodes that a pod may use fall short of one resource.
      type: object
      properties:
        kind:
          enum:
          - not-offered
          - scattered
          - taken
          - too-large
          description: No node offers it; none would hold the pod even if empty; enough
            is free, but not in one place; too little is.
        resource:
          type: string
        asked:
          type: integer
          description: By the one pod. A gang's member counts those placed before
            it as running.
        largest:
          type: integer
          description: The most that one node offers.
        offered:
          type: integer
        free:
          type: integer
          description: On all of them together.
        most_free:
          type: integer
          description: On any one.
        holder:
          anyOf:
          - $ref: '#/components/schemas/koordweb.engine.explain.root_causes.Holder'
          - type: 'null'
          default: null
      required:
      - kind
      - resource
      - asked
      - largest
      - offered
      - free
      - most_free
    Shortfall:
      title: Shortfall
      type: object
      properties:
        resource:
          type: string
        asked:
          type: integer
        free:
          type: integer
        short:
          type: integer
        capacity:
          type: integer
        used:
          type: integer
        within:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
          description: What lacks the room, where that is not the node.
      required:
      - resource
      - asked
      - free
      - short
      - capacity
      - used
    Simulation:
      title: Simulation
      type: object
      properties:
        workloads:
          type: array
          items:
            $ref: '#/components/schemas/Trial'
          default: []
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeChange'
          default: []
          description: Only those that change.
        gained:
          type: object
          additionalProperties:
            type: integer
          default: {}
          description: The sum of those changes, by resource, with pinnable CPUs under
            `pinnable`.
        pending:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/VerdictChange'
          - type: 'null'
          default: []
          description: Null when the work stopped before they were compared.
        drain:
          anyOf:
          - $ref: '#/components/schemas/Drain'
          - type: 'null'
          default: null
        notes:
          type: array
          items:
            type: string
          default: []
        stopped_early:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        refused:
          type: array
          items:
            $ref: '#/components/schemas/Refused'
          default: []
        starting:
          anyOf:
          - $ref: '#/components/schemas/Starting'
          - type: 'null'
          default: null
        losers:
          type: array
          items:
            $ref: '#/components/schemas/Loser'
          default: []
        recreated:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Recreated'
          - type: 'null'
          default: null
          description: Null unless another release was asked about.
        config_patch:
          anyOf:
          - $ref: '#/components/schemas/ConfigPatch'
          - type: 'null'
          default: null
      required: []
    Skipped:
      title: Skipped
      description: A file or an object that a dump's answers leave out.
      type: object
      properties:
        file:
          type: string
        problem:
          type: string
      required:
      - file
      - problem
    Starting:
      title: Starting
      description: Of the pending pods that come to `fit`, each alone, so many `start`
        when they compete.
      type: object
      properties:
        fit:
          type: integer
        start:
          type: integer
      required:
      - fit
      - start
    StepStatus:
      title: StepStatus
      type: object
      properties:
        state:
          enum:
          - broken
          - done
          - holds
        reason:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Why it no longer holds.
      required:
      - state
    Stranded:
      title: Stranded
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        node:
          type: string
        verdict:
          enum:
          - blocked
          - fits
          - unknown
        reason:
          type: string
      required:
      - namespace
      - name
      - node
      - verdict
      - reason
    SystemQosAnnotation:
      title: SystemQosAnnotation
      type: object
      properties:
        text:
          type: string
        cpus:
          type: string
          description: The CPU list on the Node, in canonical form.
        problem:
          anyOf:
          - type: string
          - type: 'null'
          description: Why Koordinator ignores the annotation, or part of it.
        reported:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether koordlet's copy on the NodeResourceTopology says the
            same. Null without a topology.
        exclusive:
          type: boolean
      required:
      - text
      - cpus
      - problem
      - reported
      - exclusive
    SystemQosBody:
      title: SystemQosBody
      description: '`node.koordinator.sh/system-qos-resource`. Other keys are kept.'
      type: object
      properties:
        cpuset:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        cpusetExclusive:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
      required: []
    TargetReport:
      title: TargetReport
      type: object
      properties:
        node:
          type: string
        wave:
          type: integer
        state:
          anyOf:
          - enum:
            - applied
            - conflict
            - failed
            - pending
            - unknown
          - enum:
            - skipped
            - unchanged
            - waiting
        detail:
          type: string
        diff:
          type: array
          items:
            $ref: '#/components/schemas/Difference'
        change:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - node
      - wave
      - state
      - detail
      - diff
      - change
    Term:
      title: Term
      type: object
      properties:
        code:
          type: string
        amount:
          type: integer
          description: Signed. The terms of a working add up to its result.
        figures:
          type: object
          additionalProperties:
            anyOf:
            - type: integer
            - type: number
          default: {}
          description: What the term was worked out from.
      required:
      - code
      - amount
    TopologyGroup:
      title: TopologyGroup
      description: Nodes on which a CPU id means the same core, socket and NUMA zone.
      type: object
      properties:
        topology:
          type: string
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/PlannedNode'
        server_check:
          $ref: '#/components/schemas/ServerCheck'
          description: Made on one node of the group.
      required:
      - topology
      - nodes
      - server_check
    Totals:
      title: Totals
      type: object
      properties:
        nodes:
          type: integer
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ResourceLine'
        requested_by_class:
          anyOf:
          - type: object
            additionalProperties:
              type: object
              additionalProperties:
                type: integer
          - type: 'null'
        computed:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Recomputed'
        gpus:
          anyOf:
          - $ref: '#/components/schemas/NodeGpus'
          - type: 'null'
          description: Null where no node has any.
        gpu_models:
          type: array
          items:
            $ref: '#/components/schemas/NodeGpus'
        health:
          $ref: '#/components/schemas/Health'
        agreement:
          $ref: '#/components/schemas/Agreement'
          description: Of pending pods' recorded messages with koordweb's.
        findings_unchecked:
          type: array
          items:
            type: string
          description: What no finding can speak of, so that having none is no all-clear
            for it.
        pods:
          anyOf:
          - type: integer
          - type: 'null'
          description: Those on nodes, and those that wait for one.
        pending:
          anyOf:
          - type: integer
          - type: 'null'
        pending_unreadable:
          type: integer
          description: Pods and Reservations with no node that could not be read.
            They may be pending too.
        pending_unreadable_pods:
          type: integer
          description: The pods among those.
        pending_requests:
          anyOf:
          - type: object
            additionalProperties:
              type: integer
          - type: 'null'
        starting:
          anyOf:
          - type: integer
          - type: 'null'
          description: Pods that have a node and are still Pending.
        some_starting:
          type: array
          items:
            type: string
      required:
      - nodes
      - resources
      - requested_by_class
      - computed
      - gpus
      - gpu_models
      - health
      - agreement
      - findings_unchecked
      - pods
      - pending
      - pending_unreadable
      - pending_unreadable_pods
      - pending_requests
      - starting
      - some_starting
    TouchedNode:
      title: TouchedNode
      description: Its amounts are of one resource. `koordinator.sh/gpu` counts hundredths
        of a card, whatever the pods call it.
      type: object
      properties:
        name:
          type: string
        resource:
          type: string
        allocatable:
          type: integer
        stays:
          type: integer
        leaves:
          type: integer
          default: 0
        arrives:
          type: integer
          default: 0
          description: With the replacements of moved pods.
        starts:
          type: integer
          default: 0
          description: With what was waiting.
        is_added:
          type: boolean
          default: false
        is_removed:
          type: boolean
          default: false
      required:
      - name
      - resource
      - allocatable
      - stays
    Trial:
      title: Trial
      description: One workload of a manifest.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        rewrites:
          type: array
          items:
            $ref: '#/components/schemas/Rewrite'
        requests:
          type: object
          additionalProperties:
            type: integer
        replicas:
          $ref: '#/components/schemas/Replicas'
        explanation:
          $ref: '#/components/schemas/TriedExplanation'
        warnings:
          type: array
          items:
            type: string
          default: []
          description: What is probably not as its author meant it.
        rollout:
          anyOf:
          - $ref: '#/components/schemas/Rollout'
          - type: 'null'
          default: null
      required:
      - kind
      - namespace
      - name
      - rewrites
      - requests
      - replicas
      - explanation
    TriedExplanation:
      title: TriedExplanation
      description: An explanation of something from a manifest.
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        created_at:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        scheduler:
          type: string
        verdict:
          enum:
          - blocked
          - fits
          - unknown
        headline:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The code of the main cause.
        shortage:
          anyOf:
          - $ref: '#/components/schemas/Shortage'
          - type: 'null'
          default: null
          description: Where the main cause is a lack of one resource.
        root_cause:
          anyOf:
          - $ref: '#/components/schemas/RootCause'
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        summary:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        total_nodes:
          type: integer
        fitting_nodes:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        chosen:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The node that the scheduler would give it.
        choice:
          anyOf:
          - $ref: '#/components/schemas/Choice'
          - type: 'null'
          default: null
          description: Why that node, for a pod that fits and is placed alone.
        rejections:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
          default: []
          description: What turns the pod away whatever the node.
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          default: []
        funnel:
          type: array
          items:
            $ref: '#/components/schemas/FunnelStep'
          default: []
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeVerdict'
          default: []
        unchecked:
          type: array
          items:
            type: string
          default: []
        assumptions:
          type: array
          items:
            type: string
          default: []
        recorded:
          anyOf:
          - $ref: '#/components/schemas/Recorded'
          - type: 'null'
          default: null
        preemption:
          anyOf:
          - $ref: '#/components/schemas/Preemption'
          - type: 'null'
          default: null
        quota:
          anyOf:
          - $ref: '#/components/schemas/QuotaReport'
          - type: 'null'
          default: null
        gang:
          anyOf:
          - $ref: '#/components/schemas/GangReport'
          - type: 'null'
          default: null
        remedies:
          type: array
          items:
            $ref: '#/components/schemas/Remedy'
          default: []
        suggestions:
          type: array
          items:
            type: string
          default: []
        remedies_stopped_early:
          type: boolean
          default: false
        admitted:
          anyOf:
          - type: object
          - type: 'null'
          default: null
          description: The whole pod after admission. Null for one that is refused,
            and for a Reservation.
      required:
      - kind
      - namespace
      - name
      - scheduler
      - verdict
      - headline
      - total_nodes
    UnreadablePod:
      title: UnreadablePod
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        problem:
          type: string
      required:
      - namespace
      - name
      - problem
    Use:
      title: Use
      description: Of cpu in millicores, or of memory in bytes. Batch and mid count
        as what they are made from.
      type: object
      properties:
        requested:
          type: integer
        measured:
          type: integer
          description: The part of `requested` that belongs to pods with a metric.
            The next two are of those pods alone.
        used:
          anyOf:
          - type: integer
          - type: 'null'
          description: Null where there are pods, and none has a metric.
        idle:
          anyOf:
          - type: integer
          - type: 'null'
          description: The sum of what each pod requests beyond its use.
      required:
      - requested
      - measured
      - used
      - idle
    UsualPod:
      title: UsualPod
      type: object
      properties:
        gpus:
          type: number
        millicores:
          type: integer
        memory_bytes:
          type: integer
        pods:
          type: integer
          description: How many of this size run or wait.
      required:
      - gpus
      - millicores
      - memory_bytes
      - pods
    VerdictChange:
      title: VerdictChange
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        before:
          enum:
          - blocked
          - fits
          - unknown
        after:
          enum:
          - blocked
          - fits
          - unknown
        headline:
          type: string
        node:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Where it would start, once the pods ahead of it in the queue
            have.
      required:
      - kind
      - namespace
      - name
      - before
      - after
      - headline
    WorkloadUsage:
      title: WorkloadUsage
      type: object
      properties:
        pods:
          type: integer
          description: Those that have a node, and have not finished.
        unmeasured:
          type: integer
          description: Those without a fresh metric.
        cpu:
          $ref: '#/components/schemas/Use'
        memory:
          $ref: '#/components/schemas/Use'
        waste:
          anyOf:
          - type: number
          - type: 'null'
          description: 'For ranking: idle cores, plus one for each 4 GiB of idle memory.'
        name:
          type: string
        kind:
          type: string
          description: '`Pod` for one that has no controller.'
        priority_classes:
          type: array
          items:
            type: string
      required:
      - pods
      - unmeasured
      - cpu
      - memory
      - waste
      - name
      - kind
      - priority_classes
    ZoneBatch:
      title: ZoneBatch
      description: In millicores or bytes. koord-manager does not round these to whole
        ones.
      type: object
      properties:
        name:
          type: string
        published:
          anyOf:
          - type: number
          - type: 'null'
        computed:
          type: number
        gap_is_normal:
          type: boolean
      required:
      - name
      - published
      - computed
      - gap_is_normal
    ZoneMap:
      title: ZoneMap
      type: object
      properties:
        socket:
          type: integer
        zone:
          type: integer
        cores:
          type: array
          items:
            type: array
            items:
              $ref: '#/components/schemas/Cpu'
      required:
      - socket
      - zone
      - cores
    koordweb.engine.explain.root_causes.Holder:
      title: Holder
      description: What has taken some of the room that a pod lacks.
      type: object
      properties:
        kind:
          enum:
          - namespace
          - quota
          - reservations
          - rollout
          description: Its own Deployment's old pods, a quota that is over its share,
            unused Reservations, or one namespace's pods.
        amount:
          type: integer
        objects:
          type: array
          items:
            $ref: '#/components/schemas/Reference'
          description: At most five.
      required:
      - kind
      - amount
      - objects
    koordweb.engine.plans.plan.Move:
      title: Move
      description: A running pod is evicted, and its controller's replacement goes
        to another node.
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        from:
          type: string
        to:
          type: string
        uid:
          type: string
          default: ''
        requests:
          type: object
          additionalProperties:
            type: integer
          default: {}
      required:
      - namespace
      - name
      - from
      - to
    koordweb.engine.reports.cpu_map.Holder:
      title: Holder
      type: object
      properties:
        kind:
          type: string
          description: |-
            `kubelet`, `reservation` (the node's), `system-qos`, `system-qos-shared`, `kubelet-pod`, `pod` or `hold` (a
            Reservation's).
        cpus:
          type: string
        object:
          anyOf:
          - $ref: '#/components/schemas/Reference'
          - type: 'null'
          default: null
      required:
      - kind
      - cpus
    koordweb.engine.whatif.answers.Move:
      title: Move
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        node:
          type: string
        to:
          type: string
      required:
      - namespace
      - name
      - node
      - to
