package rmproxy.eclipse.project;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * Gives files that arrive oldest first the order of times that their sources have, which make needs. If the two clocks
 * differ, the sources' own times could hide an edit, so a file keeps the time of its arrival as far as the order lets it.
 */
final class TimeOrder {
    /** A file is tied to the one before it only for so long, or it could look older than a build in between. */
    private static final Duration TIED_FOR = Duration.ofSeconds(10);

    private Instant lastSource;
    private Instant lastGiven;
    private long lastNanos;

    /** Stamps the next file, whose source was modified then. */
    void stamp(Path file, Instant modified) {
        try {
            Instant given = Files.getLastModifiedTime(file).toInstant().truncatedTo(ChronoUnit.MICROS);
            if (lastGiven != null && System.nanoTime() - lastNanos < TIED_FOR.toNanos()) {
                if (modified.equals(lastSource)) {
                    given = lastGiven;
                } else if (!given.isAfter(lastGiven)) {
                    given = lastGiven.plus(1, ChronoUnit.MICROS);
                }
            }
            Files.setLastModifiedTime(file, FileTime.from(given));
            lastSource = modified;
            lastGiven = given;
            lastNanos = System.nanoTime();
        } catch (IOException unsupported) {
            // Where times cannot be set, they stay.
        }
    }
}
