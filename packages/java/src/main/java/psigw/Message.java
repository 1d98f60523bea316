package psigw;

/** A message for the local node to publish. */
public final class Message extends Spec<Message> {
    private Message() {}

    /** A message of NAME or NAME.version. */
    public static Message operation(String operation) {
        return new Message().with("operation", operation);
    }

    /** By default one is generated. */
    public Message body(String body) {
        return with("body", body);
    }

    /** Only to this node. */
    public Message to(String node) {
        return with("to", node);
    }

    /** How many Transactions a generated body has. */
    public Message rows(int rows) {
        return with("rows", rows);
    }
}
