// The fields of the HTTP API's answers that the UI reads.

export type Table = Record<string, unknown>;

export interface Page<Row> {
  items: Row[];
  page: number;
  page_count: number;
  page_size: number;
  filtered_count: number;
}

export interface Details {
  rate: number;
  /** The newest first. */
  samples?: { sample: number; timestamp: number }[];
}

export type Measured<Name extends string> = Record<Name, number> &
  Record<`${Name}_details`, Details>;
export type Lengths = Measured<"messages" | "messages_ready" | "messages_unacknowledged">;
export type Traffic = Measured<"publish" | "deliver_get" | "ack" | "redeliver">;

export interface Overview {
  cluster_name: string;
  node: string;
  product_version: string;
  exchange_types: { name: string }[];
  object_totals: Record<"connections" | "channels" | "consumers" | "exchanges" | "queues", number>;
  queue_totals: Lengths;
  message_stats: Traffic;
  churn_rates: Measured<`${"connection" | "channel"}_${"created" | "closed"}`>;
  listeners: { node: string; protocol: string; ip_address: string; port: number }[];
}

export interface BrokerNode {
  name: string;
  running: boolean;
  product_version: string;
  uptime: number;
  os_pid: string;
  processors: number;
  db_dir: string;
  mem_used: number;
  mem_limit: number;
  mem_alarm: boolean;
  disk_free: number;
  disk_free_limit: number;
  disk_free_alarm: boolean;
  fd_used: number;
  fd_total: number;
}

export type Percentile = "p50" | "p90" | "p99" | "p999" | "max";
export type Spread = { count: number } & Record<Percentile, number | null>;
export type Stage = "wait" | "ack" | "confirm";

export interface Shard {
  shard: number;
  busy_share: number;
  queues: number;
  connections: number;
  turn: Spread;
}

export interface Latency extends Record<Stage, Spread> {
  seconds: number;
  oldest_message_ms: number | null;
  prefetch_wait_share: number;
  socket_wait_share: number;
  disk_wait_share: number;
}

export interface Interval extends Record<Stage, Spread> {
  timestamp: number;
}

export interface Named {
  vhost: string;
  name: string;
}

export interface Advice extends Named {
  bottleneck: string;
  evidence: string;
  remedy: string;
}

export interface Connection extends Named, Measured<"recv_oct" | "send_oct"> {
  user: string;
  user_provided_name?: unknown;
  node: string;
  state: string;
  channels: number;
  protocol: string;
  auth_mechanism: string;
  connected_at: number;
  timeout: number;
  frame_max: number;
  channel_max: number;
  client_properties: Table;
  ssl: boolean;
  ssl_protocol: string | null;
  ssl_cipher: string | null;
  peer_cert_subject: string | null;
  peer_cert_issuer: string | null;
}

export interface Channel extends Named {
  user: string;
  node: string;
  state: string;
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  prefetch_count: number;
  global_prefetch_count: number;
  messages_unacknowledged: number;
  messages_unconfirmed: number;
  messages_uncommitted: number;
  acks_uncommitted: number;
  connection_details: { name: string };
  message_stats: Measured<"publish" | "confirm" | "deliver_get" | "ack">;
  consumer_details: Consumer[];
}

export interface Consumer {
  consumer_tag: string;
  ack_required: boolean;
  exclusive: boolean;
  activity_status: string;
  prefetch_count: number;
  consumer_timeout: number | null;
  arguments: Table;
  queue: Named;
  channel_details: { name: string; connection_name: string; user: string };
}

/** What queues and exchanges have in common. */
export interface Declared extends Named {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive?: boolean;
  internal?: boolean;
  arguments: Table;
  policy?: string;
  operator_policy?: string;
  effective_policy_definition: Table;
}

export interface Exchange extends Declared {
  message_stats: Measured<"publish_in" | "publish_out">;
}

export interface Queue extends Declared, Lengths {
  node: string;
  shard: number;
  state: string;
  leader?: string;
  members?: string[];
  online?: string[];
  delivery_limit?: number | string;
  consumers: number;
  message_bytes: number;
  memory: number;
  idle_since?: string;
  owner_pid_details?: { name: string };
  /** With its counts, absent while no node serves the queue. */
  message_stats?: Traffic;
  consumer_details: Consumer[];
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Table;
  properties_key: string;
}

export interface Message {
  exchange: string;
  routing_key: string;
  redelivered: boolean;
  /** How many are behind it. */
  message_count: number;
  properties: Table & { headers?: Table };
  payload_bytes: number;
  /** The UI always asks for base64. */
  payload: string;
}

export interface User {
  name: string;
  tags: string[];
  password_hash: string;
}

export interface Vhost extends Lengths {
  name: string;
  description: string;
  tags: string[];
  default_queue_type: string;
  metadata: { default_queue_type?: string };
  message_stats: Traffic;
}

export interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Table;
}
