// The types that the monitor's JSDoc comments name.

// The page

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
type Query = Record<string, string | number | boolean | null | undefined>;
type Values = Record<string, string | undefined>;
type Column<Row> = [title: Child, cell: (row: Row) => Child, style?: string, order?: ((row: Row) => string | number) | undefined];
type Sorting = { by: string; isDescending: boolean; href: (title: string) => string };
type Route = { path: string; id: string; query: Values; signal: AbortSignal };
type View = (route: Route) => Child | Promise<Child>;
type Page = { path: string; title: string; view: View; group?: string; needsStore?: boolean; acts?: boolean; administers?: boolean; isPerSpace?: boolean };
type RowsetField = { value: string; isChanged: boolean };
type RowsetRow = { transaction: number; fields: Map<string, RowsetField> };

// What the page uses of schemas/admin.openapi.json

type Kind = 'instance' | 'publication' | 'subscription';
type Status = 'error' | 'new' | 'started' | 'working' | 'done' | 'retry' | 'timeout' | 'edited' | 'cancelled' | 'hold';
type Action = 'resubmit' | 'cancel' | 'hold' | 'release' | 'edit' | 'retry';
type Pause = { scope: 'domain' | 'queue' | 'node' | 'dispatcher'; name: string };
type Payload = { text: string; size: number; truncated: boolean; content_type: string };
type TurnedAway = { node: string | null; explanation: string };
type PreviewedRequest = { address: string | null; headers: [string, string][]; body: Payload };
type Preview = { has_rules: boolean; requests: PreviewedRequest[]; truncated: boolean; filtered: string | null; error: string | null };
type Count = { kind: Kind; queue: string; target: string; status: Status; count: number };
type Candidate = { transaction: Transaction; objection: string | null };
type ErrorRecord = { at: string; set: number; number: number; reason: string; explanation: string };
type ActionRecord = Record<'id' | 'at' | 'by' | 'action' | 'subject' | 'detail', string> & { items: number | null };
type Total = { count: number; exact: boolean };
type Archived = Record<'archived' | 'deleted' | 'purged' | 'calls_purged', number>;
type Resend = { pieces: string[] | null; unpacked: boolean; differences: string[] };
type Call = Record<'id' | 'operation' | 'version' | 'type' | 'sender' | 'target' | 'started' | 'ended', string> & { status: Status };
type CatalogNode = { name: string; kind: string; active: boolean; authentication: string[]; targets: string[] };

interface Acted extends Record<'count' | 'in_flight', number> {
  refused: { id: string; explanation: string }[];
  skipped: { explanation: string }[];
  targets: Record<string, number>;
  warnings: string[];
  plan: string | null;
}

interface Session extends Record<'archive_after' | 'version' | 'local_node' | 'gateway_url' | 'store', string> {
  role: 'full' | 'read-only';
  operator: { name: string; role: 'view' | 'operate' | 'admin' } | null;
  has_token: boolean;
}

interface Finding extends Record<'id' | 'operation' | 'node' | 'since', string | null> {
  status: Status | null;
  explanation: string;
  fix: { action: Action; id: string } | { resume: Pause } | null;
}

interface Health {
  ok: boolean;
  store_away: boolean;
  problems: Finding[];
  notices: Finding[];
  counts: Count[];
  pauses: Pause[];
  nodes_down: string[];
  domains: { machine: string; path: string }[];
}

interface Stats {
  at: string;
  accepted: number;
  refused: Record<string, number>;
  durations: { seconds: number | null; count: number }[];
  backlog: number | null;
}

interface Transaction extends Record<'node' | 'operation' | 'version' | 'type' | 'effective' | 'log', string> {
  external_name: string | null;
  active: boolean;
}

interface Operation extends Record<'name' | 'queue' | 'service', string> {
  default_version: string | null;
  users: string[] | null;
  rest: { method: string; templates: string[] } | null;
  handlers: { name: string }[];
}

interface Catalog {
  local_node: string;
  nodes: CatalogNode[];
  operations: Operation[];
  queues: { name: string; ordered: boolean; partition_by: string[] }[];
  transactions: Transaction[];
  total: number;
}

interface JournalEntry
  extends Record<'at' | 'connector' | 'transaction_id', string>,
    Record<'peer' | 'node' | 'operation' | 'version' | 'type' | 'external_message_id', string | null>,
    Record<'reason' | 'explanation' | 'break' | 'body', string | null>,
    Record<'number' | 'segments' | 'body_size', number>,
    Record<'http_status' | 'duration_ms', number | null>,
    Record<'repeat' | 'pending' | 'body_truncated', boolean> {
  lint: { rule: string; explanation: string }[];
}

interface RequestDetail extends JournalEntry, Record<'sent_truncated' | 'wire_truncated' | 'reply_truncated', boolean> {
  method: string;
  url: string;
  headers: string[][];
  credentials: { name: string; value: string; source: string }[];
  transaction: Transaction | null;
  candidates: Candidate[];
  sent: string | null;
  wire: string | null;
  wire_size: number;
  reply: string | null;
}

interface Item
  extends Record<'id' | 'operation' | 'version' | 'sender' | 'target' | 'routing', string>,
    Record<'queue' | 'subqueue' | 'created' | 'updated', string> {
  kind: Kind;
  sequence: number;
  status: Status;
  retries: number;
  archived: boolean;
  allowed: Action[];
}

interface ItemHistory extends Item {
  errors: ErrorRecord[];
  actions: ActionRecord[];
  edits: number;
  filtered: string | null;
}

interface Message {
  id: string;
  header: Record<'external_name' | 'external_message_id' | 'original_node' | 'destination' | 'publisher' | 'trail', string> & { segments: number; replay_of: string | null };
  segments_present: number;
  instance: ItemHistory;
  contracts: ItemHistory[];
  turned_away: TurnedAway[];
  why: Finding[];
}

interface ItemPage {
  items: Item[];
  next: string | null;
  total?: Total;
  newest?: string;
  scanned?: { messages: number; reached: string | null };
  messages?: Message[];
}

// Answers, by route

interface RecordSummary {
  name: string;
  parent: string | null;
  keys: string[];
  fields: { name: string; type: string }[];
  count: number;
}

type RecordRow = Record<string, string | number>;

interface Reads {
  records: { records: RecordSummary[]; written: boolean };
  spaces: { spaces: string[] };
  session: Session;
  health: Health;
  stats: Stats;
  catalog: Catalog;
  resolve: { transaction: Transaction | null; targets: string[]; candidates: Candidate[]; reason: string | null; explanation: string | null };
  requests: { requests: JournalEntry[]; total: number; evicted: number };
  messages: ItemPage;
  calls: { calls: Call[]; next: string | null; total?: Total };
  actions: { actions: ActionRecord[]; next: string | null; total?: Total };
}

interface Lookups {
  'records/{id}': { rows: RecordRow[] };
  'requests/{id}': RequestDetail;
  'requests/{id}/resend': Resend;
  'messages/{id}': Message;
  'messages/{id}/body': Payload;
  'messages/{id}/preview': Preview;
  'calls/{id}': { call: Call; errors: ErrorRecord[]; request: Payload | null; response: Payload | null };
}

interface Writes {
  actions: Acted;
  'messages/{id}/edit': Acted;
  pause: Pause;
  resume: Pause;
  archive: Archived;
  replay: { count: number; operations: Record<string, number>; warnings: string[]; plan: string | null };
  ping: { ok: boolean; explanation: string };
  send: { ok: boolean; http_status?: number; reason?: string | null; explanation?: string | null; reply?: string };
  decode: { bodies: (Payload | { error: string })[] };
}
