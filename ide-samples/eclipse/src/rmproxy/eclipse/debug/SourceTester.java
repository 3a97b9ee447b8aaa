package rmproxy.eclipse.debug;

import org.eclipse.core.expressions.PropertyTester;

/** Tells plugin.xml whether an editor's ruler gets the menu items for breakpoints. */
public final class SourceTester extends PropertyTester {
    @Override
    public boolean test(Object editor, String property, Object[] arguments, Object expected) {
        return BreakpointToggler.sourceOf(editor).isPresent();
    }
}
