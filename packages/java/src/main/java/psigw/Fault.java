package psigw;

import java.util.Locale;

/** Trouble for requests that would have been accepted. It needs an error, a break or a delay. */
public final class Fault extends Trouble<Fault> {
    /** What happens to the connection. */
    public enum Break {
        /** It is dropped before the message is taken. */
        RESET,
        /** The message is taken, and the reply stops halfway. */
        CUT_OFF,
        /** The message is taken, and the reply is noise. */
        GARBLE,
        /** The message is taken, and there is no reply. */
        LOSE_ACK
    }

    private Fault() {}

    /** Strikes every operation. */
    public static Fault anyOperation() {
        return new Fault();
    }

    /** Strikes only NAME or NAME.version. */
    public static Fault operation(String operation) {
        return new Fault().with("operation", operation);
    }

    /** Strikes only this node's requests. */
    public Fault node(String node) {
        return with("node", node);
    }

    /** Breaks the connection or the reply. */
    public Fault breaks(Break how) {
        return with("break", how.name().toLowerCase(Locale.ROOT).replace('_', '-'));
    }

    /** Strikes only the next so many. */
    public Fault times(int times) {
        return with("times", times);
    }

    /** Strikes only this share of the calls, from 0 to 1. */
    public Fault share(double share) {
        return with("share", share);
    }

    /** The same seed strikes the same calls. */
    public Fault seed(long seed) {
        return with("seed", seed);
    }
}
