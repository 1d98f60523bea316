// The manual's page "The harness" says what each key means. A duration is text, such as "5s".

export interface Options {
  /** The config file. Default: the demo catalog. */
  config?: string;
  /** In place of a config: a folder of CSV files. */
  data?: string;
  /** More flags for `psigw serve`. */
  args?: string[];
}

/** Starts a gateway on free ports. It ends with this process at the latest, and does not keep it alive. */
export function start(options?: Options): Promise<Gateway>;

/** The program that `start` runs: the package's own, unless PSIGW_BINARY names another. */
export function binary(): string;

/** The gateway did not start, did not answer, or found a mistake in a call. */
export class PsigwError extends Error {}

/** One test's view of a gateway, with its own journal, stubs, faults and rows. */
export interface Space {
  /** What a sender puts before `/PSIGW/`. */
  readonly url: string;
  readonly adminUrl: string;
  /** Answers an operation's calls. The last stub added that matches wins. */
  stub(stub: Stub): Promise<void>;
  /** Strikes requests that would have been accepted. */
  fault(fault: Fault): Promise<void>;
  /** Rejects with an AssertionError that says what did arrive, unless this did. */
  verify(expected: Expectation): Promise<void>;
  /** What arrived, oldest first. */
  requests(filter?: RequestFilter): Promise<Request[]>;
  /** A record's rows, in key order. */
  records(name: string): Promise<Row[]>;
  /** Replaces a record's rows. */
  setRecords(name: string, rows: Row[]): Promise<void>;
  /** Publishes as the local node. */
  publish(message: Message): Promise<Published>;
  /** Publishes a record's rows, and gives the number of messages once they are delivered. */
  sync(sync: Sync): Promise<number>;
  /** Forgets the journal, the state, changed rows, and added stubs and faults. Cancels what is undelivered. */
  reset(): Promise<void>;
  /** The latest requests with their explanations, for a person to read. */
  report(): Promise<string>;
  /** Calls any route under `/api/`, with the API's own keys, and gives its JSON. */
  api<Reply = unknown>(method: string, route: string, body?: unknown): Promise<Reply>;
  /** Frees this space's place in the gateway, and cancels what is undelivered. */
  close(): Promise<void>;
}

/** A running gateway. As a space, it is the one with no name. */
export interface Gateway extends Space {
  /** A fresh space, which sees nothing of any other. */
  space(): Space;
  /** Ends the gateway. `close` does the same. */
  stop(): Promise<void>;
}

export interface Conditions {
  node?: string;
  version?: string;
  xpath?: string;
  json?: Record<string, unknown>;
  headers?: Record<string, string>;
  path?: Record<string, string>;
  query?: Record<string, string>;
}

/** What must be true of a request for a stub to answer it. */
export interface When extends Conditions {
  state?: Record<string, string>;
  body?: string;
  ignore?: string[];
  resource?: string;
}

/** One answer of a stub. */
export interface Reply {
  body?: string;
  error?: string;
  number?: string;
  delay?: string;
  status?: number;
  contentType?: string;
  set?: Record<string, string>;
  raw?: string;
  headers?: Record<string, string>;
  bodyBase64?: string;
}

/** A stand-in for an operation's handler. */
export interface Stub extends Reply {
  operation: string;
  when?: When;
  sequence?: Reply[];
  times?: number;
  template?: boolean;
}

export interface Fault {
  operation?: string;
  node?: string;
  error?: string;
  number?: string;
  break?: "reset" | "cut-off" | "garble" | "lose-ack";
  delay?: string;
  times?: number;
  share?: number;
  seed?: number;
}

/** Which requests are meant. */
export interface Match extends Conditions {
  operation?: string;
}

/** What should have arrived. */
export interface Expectation extends Match {
  count?: number;
  messages?: number;
  status?: string;
  order?: Match[];
  noRefusals?: boolean;
  within?: string;
}

export interface RequestFilter {
  operation?: string;
  node?: string;
  /** "accepted", "refused" or a reason. */
  outcome?: string;
}

/** What a sender sent. `reason` and `explanation` are set if it was refused. */
export interface Request {
  number: number;
  at: string;
  connector: string;
  node: string | null;
  operation: string | null;
  version: string | null;
  transactionId: string;
  externalMessageId: string | null;
  repeat: boolean;
  reason: string | null;
  explanation: string | null;
  httpStatus: number | null;
  body: string | null;
  bodyTruncated: boolean;
  lint: { rule: string; explanation: string }[];
}

export type Row = Record<string, string | number | null>;

export interface Message {
  operation: string;
  /** Default: one is generated. */
  body?: string;
  to?: string;
  rows?: number;
  /** Rejects with an AssertionError unless the message is delivered in this time. */
  within?: string;
}

export interface Sync {
  record: string;
  operation: string;
  /** The text of a CSV file, whose differences from the rows are published. Default: all rows. */
  changes?: string;
  /** Rejects with an AssertionError unless all is delivered in this time. Default: 30s. */
  within?: string;
}

export interface Published {
  transactionId: string;
  targets: string[];
  /** The target's answer, if the transaction is synchronous. */
  reply: string | null;
}
