package rmproxy.eclipse.dialog;

import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import org.eclipse.debug.ui.AbstractLaunchConfigurationTab;
import org.eclipse.jface.fieldassist.ControlDecoration;
import org.eclipse.jface.fieldassist.FieldDecorationRegistry;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.jface.layout.PixelConverter;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.ScrolledComposite;
import org.eclipse.swt.graphics.Image;
import org.eclipse.swt.graphics.Rectangle;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Group;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.ui.Ui;

/** A tab whose fields are {@link Setting}s, and whose messages are the daemon's. */
abstract class FormTab extends AbstractLaunchConfigurationTab {
    private static final int LABEL_CHARACTERS = 16;

    final Draft draft;
    private final Map<Setting, Control> fields = new EnumMap<>(Setting.class);
    private final Map<Setting, String> labels = new EnumMap<>(Setting.class);
    private final Map<Setting, ControlDecoration> marks = new EnumMap<>(Setting.class);
    private final String name;
    private final Image image;
    private boolean filling;
    /** The number of visible groups that the dialog was last enlarged for. */
    private long roomMadeFor;

    FormTab(Draft draft, String name, String icon) {
        this.draft = draft;
        this.name = name;
        image = Plugin.icon(icon).createImage();
    }

    abstract void createFields(Composite page);

    /** Brings all that depends on the fields, or on the draft, up to date. */
    abstract void refresh();

    /** Whether a mistake in the setting is shown on this tab. Null stands for a mistake in no one setting. */
    boolean answersFor(Setting setting) {
        return fields.containsKey(setting);
    }

    @Override
    public final void createControl(Composite parent) {
        var scroller = new ScrolledComposite(parent, SWT.V_SCROLL);
        var page = new Composite(scroller, SWT.NONE);
        GridLayoutFactory.swtDefaults().margins(5, 3).spacing(5, 3).applyTo(page);
        scroller.setContent(page);
        scroller.setExpandHorizontal(true);
        scroller.setExpandVertical(true);
        setControl(scroller);
        createFields(page);
        arrange();
        scroller.addListener(SWT.Resize, event -> Ui.later(scroller, this::arrange));
        draft.addListener(() -> {
            if (!page.isDisposed()) {
                quietly(this::refresh);
            }
        });
    }

    /** For when fields have come or gone. */
    final void arrange() {
        var scroller = (ScrolledComposite) getControl();
        int width = scroller.getClientArea().width;
        scroller.setMinHeight(scroller.getContent().computeSize(width > 0 ? width : SWT.DEFAULT, SWT.DEFAULT).y);
        scroller.layout(true, true);
        Ui.later(scroller, this::makeRoom);
    }

    /** Eclipse sizes the dialog before it knows the fields, and GTK hides scroll bars. A user may shrink it again. */
    private void makeRoom() {
        var scroller = (ScrolledComposite) getControl();
        long groups = Stream.of(((Composite) scroller.getContent()).getChildren()).filter(Control::isVisible).count();
        if (groups <= roomMadeFor) {
            return;
        }
        roomMadeFor = groups;
        Rectangle bounds = getShell().getBounds();
        Rectangle screen = getShell().getMonitor().getClientArea();
        int height = Math.min(bounds.height + scroller.getMinHeight() - scroller.getClientArea().height, screen.height);
        if (height > bounds.height) {
            getShell().setBounds(bounds.x, Math.min(bounds.y, screen.y + screen.height - height), bounds.width, height);
        }
    }

    /** It is as wide in every group, so that their fields line up. */
    final void label(Composite parent, String text) {
        Label label = Ui.label(parent, text);
        int usual = new PixelConverter(label).convertWidthInCharsToPixels(LABEL_CHARACTERS);
        GridDataFactory.swtDefaults().hint(Math.max(usual, label.computeSize(SWT.DEFAULT, SWT.DEFAULT).x), SWT.DEFAULT)
                .applyTo(label);
    }

    static Composite group(Composite page, String title, int columns) {
        var group = new Group(page, SWT.NONE);
        group.setText(title);
        GridLayoutFactory.swtDefaults().numColumns(columns).margins(5, 3).spacing(10, 3).applyTo(group);
        GridDataFactory.fillDefaults().grab(true, false).applyTo(group);
        return group;
    }

    final Text text(Composite parent, String label, Setting setting, String hint) {
        label(parent, label);
        var text = new Text(parent, SWT.BORDER);
        text.setMessage(hint);
        return bind(text, label, setting);
    }

    /** Editable, so that a value stays when the cluster is out of reach or no longer offers it. */
    final Combo combo(Composite parent, String label, Setting setting) {
        label(parent, label);
        return bind(Ui.combo(parent, SWT.DROP_DOWN), label, setting);
    }

    private <T extends Control> T bind(T control, String label, Setting setting) {
        var mark = new ControlDecoration(control, SWT.LEFT | SWT.TOP, control.getParent());
        mark.setImage(
                FieldDecorationRegistry.getDefault().getFieldDecoration(FieldDecorationRegistry.DEC_ERROR).getImage());
        mark.hide();
        marks.put(setting, mark);
        labels.put(setting, label);
        fields.put(setting, control);
        control.addListener(SWT.Modify, event -> edited());
        return Ui.wide(control, 1);
    }

    final Map<Setting, Control> fields() {
        return fields;
    }

    final String value(Setting setting) {
        return fields.get(setting) instanceof Combo combo ? combo.getText() : ((Text) fields.get(setting)).getText();
    }

    final void setValue(Setting setting, String value) {
        if (fields.get(setting) instanceof Combo combo) {
            combo.setText(value);
        } else {
            ((Text) fields.get(setting)).setText(value);
        }
    }

    final void edited() {
        if (!filling) {
            quietly(this::refresh);
            updateLaunchConfigurationDialog();
        }
    }

    /** Changes widgets without that counting as an edit. */
    final void quietly(Runnable change) {
        boolean before = filling;
        filling = true;
        try {
            change.run();
        } finally {
            filling = before;
        }
    }

    /** Fills the widgets that are not plain fields. */
    void fill(ILaunchConfiguration configuration) {
    }

    @Override
    public final void initializeFrom(ILaunchConfiguration configuration) {
        quietly(() -> {
            fields.keySet().forEach(setting -> setValue(setting, setting.of(configuration)));
            fill(configuration);
            refresh();
        });
    }

    @Override
    public void performApply(ILaunchConfigurationWorkingCopy configuration) {
        fields.keySet().forEach(setting -> setting.set(configuration, value(setting)));
    }

    @Override
    public void setDefaults(ILaunchConfigurationWorkingCopy configuration) {
    }

    @Override
    public final boolean isValid(ILaunchConfiguration configuration) {
        try {
            draft.update(configuration);
            show(draft.error().filter(mistake -> answersFor(mistake.setting())));
        } catch (CoreException error) {
            setErrorMessage(error.getMessage());
        }
        setWarningMessage(draft.warning().orElse(null));
        // An error that is being checked again may have been mended, and the submit checks anyway.
        return getErrorMessage() == null || draft.isPending();
    }

    private void show(Optional<Mistake> error) {
        setErrorMessage(error.map(mistake -> labels.containsKey(mistake.setting())
                ? labels.get(mistake.setting()) + " " + mistake.text()
                : mistake.text()).orElse(null));
        marks.forEach(
                (setting, mark) -> error.filter(mistake -> mistake.setting() == setting).ifPresentOrElse(mistake -> {
                    mark.setDescriptionText(mistake.text());
                    mark.show();
                }, mark::hide));
    }

    @Override
    public final String getName() {
        return name;
    }

    @Override
    public final Image getImage() {
        return image;
    }

    @Override
    public final void dispose() {
        image.dispose();
        super.dispose();
    }
}
