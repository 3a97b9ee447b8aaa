package rmproxy.eclipse.views;

import java.util.List;
import org.eclipse.debug.ui.IDebugUIConstants;
import org.eclipse.ui.IFolderLayout;
import org.eclipse.ui.IPageLayout;
import org.eclipse.ui.IPerspectiveFactory;
import org.eclipse.ui.console.IConsoleConstants;

public final class Perspective implements IPerspectiveFactory {
    private static final String JOBS = "rmproxy.eclipse.jobs";

    @Override
    public void createInitialLayout(IPageLayout layout) {
        String editors = layout.getEditorArea();
        IFolderLayout bottom = layout.createFolder("bottom", IPageLayout.BOTTOM, 0.42f, editors);
        bottom.addView(JOBS);
        IFolderLayout output = layout.createFolder("output", IPageLayout.BOTTOM, 0.62f, "bottom");
        output.addView(IConsoleConstants.ID_CONSOLE_VIEW);
        output.addView(IPageLayout.ID_PROBLEM_VIEW);
        layout.addView(IPageLayout.ID_PROJECT_EXPLORER, IPageLayout.LEFT, 0.18f, editors);
        IFolderLayout side = layout.createFolder("side", IPageLayout.RIGHT, 0.48f, editors);
        side.addView(SystemView.ID);
        side.addView(DetailsView.ID);
        side.addPlaceholder(UsageView.ID);
        List.of(JOBS, SystemView.ID, DetailsView.ID, IConsoleConstants.ID_CONSOLE_VIEW)
                .forEach(layout::addShowViewShortcut);
        layout.addActionSet(IDebugUIConstants.LAUNCH_ACTION_SET);
    }
}
