package rmproxy.eclipse.project;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;

/** Cuts a long list into requests that the daemon accepts. */
final class Pages {
    /** The most characters of paths in one request. JSON can take six bytes for each, and a request has 16 MiB. */
    private static final int PAGE_CHARACTERS = 2 << 20;
    /** The allowance for an entry's other fields, such as its hash. */
    private static final int ENTRY_CHARACTERS = 24;

    private Pages() {
    }

    static <T> List<List<T>> of(Collection<T> entries, Function<T, String> text) {
        var pages = new ArrayList<List<T>>();
        int room = 0;
        for (T entry : entries) {
            if (room <= 0) {
                pages.add(new ArrayList<>());
                room = PAGE_CHARACTERS;
            }
            pages.get(pages.size() - 1).add(entry);
            room -= text.apply(entry).length() + ENTRY_CHARACTERS;
        }
        return pages;
    }
}
