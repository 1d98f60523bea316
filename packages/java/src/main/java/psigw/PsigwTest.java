package psigw;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Gives each test a fresh {@link Space}, as a parameter of the test and of its before-each and after-each methods.
 * Any method may take the {@link Gateway}, which all classes with the same settings share for the whole run.
 *
 * <p>Paths start at the working directory, which under Maven and Gradle is the project's folder.
 */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@ExtendWith(PsigwExtension.class)
public @interface PsigwTest {
    /** The config file. By default the gateway serves the demo catalog. */
    String config() default "";

    /** In place of a config: a folder of CSV files. */
    String data() default "";

    /** More flags for {@code psigw serve}. */
    String[] args() default {};
}
