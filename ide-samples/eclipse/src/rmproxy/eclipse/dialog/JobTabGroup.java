package rmproxy.eclipse.dialog;

import org.eclipse.debug.ui.AbstractLaunchConfigurationTabGroup;
import org.eclipse.debug.ui.CommonTab;
import org.eclipse.debug.ui.EnvironmentTab;
import org.eclipse.debug.ui.ILaunchConfigurationDialog;

public final class JobTabGroup extends AbstractLaunchConfigurationTabGroup {
    private Draft draft;

    @Override
    public void createTabs(ILaunchConfigurationDialog dialog, String mode) {
        draft = new Draft();
        var resources = new ResourcesTab(draft);
        setTabs(resources, new ApplicationTab(draft, resources::connection), new EnvironmentTab(),
                new PreviewTab(draft),
                new CommonTab());
    }

    @Override
    public void dispose() {
        draft.dispose();
        super.dispose();
    }
}
