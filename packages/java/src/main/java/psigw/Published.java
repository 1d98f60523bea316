package psigw;

import java.util.List;
import java.util.Map;

/** A published message. */
public final class Published {
    private final Map<String, Object> fields;

    Published(Map<String, Object> fields) {
        this.fields = fields;
    }

    /** Its id in the gateway. */
    public String transactionId() {
        return Json.cast(fields.get("transaction_id"));
    }

    /** The nodes that it goes to. */
    public List<String> targets() {
        return Json.cast(fields.get("targets"));
    }

    /** The target's answer, or null if the transaction is asynchronous. */
    public String reply() {
        return Json.cast(fields.get("reply"));
    }
}
