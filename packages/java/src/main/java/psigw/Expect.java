package psigw;

import java.time.Duration;
import java.util.List;

/** What should have arrived. With no count, at least one such request. */
public final class Expect extends Conditions<Expect> {
    private Expect() {}

    /** Accepted requests for NAME or NAME.version. */
    public static Expect operation(String operation) {
        return new Expect().with("operation", operation);
    }

    /** Requests that match these came in this order, whatever came between. */
    public static Expect order(Expect... steps) {
        return new Expect().with("order", List.of(steps));
    }

    /** No request in particular, to go with {@link #noRefusals}. */
    public static Expect anything() {
        return new Expect();
    }

    /** Exactly this many. */
    public Expect count(int count) {
        return with("count", count);
    }

    /** Exactly this many different messages. A repeat under one ExternalMessageID is the same message. */
    public Expect messages(int messages) {
        return with("messages", messages);
    }

    /** Each message has reached this status, such as "Done". */
    public Expect status(String status) {
        return with("status", status);
    }

    /** Nothing in the space was refused. */
    public Expect noRefusals() {
        return with("no_refusals", true);
    }

    /** Waits this long for it to hold. */
    public Expect within(Duration within) {
        return with("within", within);
    }
}
