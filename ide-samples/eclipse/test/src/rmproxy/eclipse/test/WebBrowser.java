package rmproxy.eclipse.test;

import java.net.URL;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.eclipse.ui.browser.AbstractWebBrowser;
import org.eclipse.ui.browser.AbstractWorkbenchBrowserSupport;
import org.eclipse.ui.browser.IWebBrowser;

/** The workbench's web browser, which only notes the addresses that it is to open. */
public final class WebBrowser extends AbstractWorkbenchBrowserSupport {
    private static final Queue<URL> OPENED = new ConcurrentLinkedQueue<>();

    static URL next() throws Exception {
        return Screen.find("the browser to open", () -> Optional.ofNullable(OPENED.poll()));
    }

    @Override
    public IWebBrowser createBrowser(String id) {
        return new AbstractWebBrowser(id) {
            @Override
            public void openURL(URL url) {
                OPENED.add(url);
            }
        };
    }

    @Override
    public IWebBrowser createBrowser(int style, String id, String name, String tooltip) {
        return createBrowser(id);
    }
}
