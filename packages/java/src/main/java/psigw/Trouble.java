package psigw;

import java.time.Duration;

/**
 * What a reply and a fault both may bring: an error, or a wait.
 *
 * @param <S> the class itself
 */
public abstract class Trouble<S extends Trouble<S>> extends Spec<S> {
    Trouble() {}

    /** Answers with the PeopleSoft error of this reason, such as "no-transaction". */
    public S error(String reason) {
        return with("error", reason);
    }

    /** The error has this set and number, such as "158,16017", in place of its reason's. */
    public S number(String number) {
        return with("number", number);
    }

    /** Holds the reply back. */
    public S delay(Duration delay) {
        return with("delay", delay);
    }

    /** Holds the reply back for a random time. */
    public S delay(Duration least, Duration most) {
        return with("delay", Json.text(least) + ".." + Json.text(most));
    }
}
