package rmproxy.transport;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import org.eclipse.core.runtime.IProgressMonitor;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Status;
import org.eclipse.equinox.internal.p2.repository.Transport;
import org.eclipse.equinox.p2.core.IProvisioningAgent;
import org.eclipse.equinox.p2.core.spi.IAgentServiceFactory;

/** Lets p2 read files and archives of this machine. Debian has no package of p2's own transport. */
public final class FileTransport extends Transport implements IAgentServiceFactory {
    @Override
    public Object createService(IProvisioningAgent agent) {
        return this;
    }

    @Override
    public IStatus download(URI source, OutputStream target, IProgressMonitor monitor) {
        try (InputStream contents = stream(source, monitor)) {
            contents.transferTo(target);
            return Status.OK_STATUS;
        } catch (IOException error) {
            return Status.error("cannot read " + source, error);
        }
    }

    @Override
    public InputStream stream(URI source, IProgressMonitor monitor) throws FileNotFoundException {
        if (!source.toString().matches("(jar:)?file:.*")) {
            throw new FileNotFoundException(source + " is not on this machine");
        }
        try {
            return source.toURL().openStream();
        } catch (IOException error) {
            throw new FileNotFoundException(error.toString());
        }
    }

    @Override
    public long getLastModified(URI source, IProgressMonitor monitor) throws FileNotFoundException {
        // p2 tries several names for a site's index, and this is how it learns which one is there.
        try {
            stream(source, monitor).close();
        } catch (IOException error) {
            throw new FileNotFoundException(error.toString());
        }
        return System.currentTimeMillis();
    }
}
