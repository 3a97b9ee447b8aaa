package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.button;
import static rmproxy.eclipse.test.Screen.choose;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tab;
import static rmproxy.eclipse.test.Screen.text;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.CTabFolder;
import org.eclipse.swt.graphics.Point;
import org.eclipse.swt.graphics.Rectangle;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;

/** The Run dialog, at the size at which it opens. */
final class Configuring implements Scenario {
    private Shell dialog;

    @Override
    public void play(Tests tests) throws Exception {
        dialog = Launching.newJobAsItOpens("shaped", "./solver", "");
        tests.test("BlueGene's fields are in sight", this::blueGene);
        tests.test("a mistake marks one tab, and names its field", this::mistake);
        tests.test("the preview opens on the directives and the command", this::preview);
        tests.test("Browse chooses a program and a directory on the cluster", this::browse);
    }

    private void blueGene() throws Exception {
        tab(dialog, "Resources");
        choose(dialog, "Cluster:", "bluegene");
        areInSight("Mode:", "Geometry:", "Scheduler options:");
        shoot("bluegene-default");
        // Eclipse's least size, as on a small screen.
        Point size = get(dialog::getSize);
        run(() -> dialog.setSize(800, 640));
        areInSight("Mode:", "Connection type:", "Mapping:", "Geometry:");
        run(() -> dialog.setSize(size));
        choose(dialog, "Cluster:", "tambo");
    }

    private void areInSight(String... labels) throws Exception {
        for (String label : labels) {
            Control field = Screen.field(dialog, label);
            until(label + " to be in sight", () -> isInSight(field));
        }
    }

    private static boolean isInSight(Control field) {
        Rectangle place = field.getDisplay().map(field.getParent(), null, field.getBounds());
        return place.width >= 80 && Stream
                .iterate(field.getParent(), above -> !(above instanceof Shell), Control::getParent)
                .allMatch(above -> field.getDisplay().map(above, null, above.getClientArea()).intersection(place)
                        .equals(place));
    }

    private List<Object> tabImages() throws Exception {
        return get(() -> all(dialog, CTabFolder.class).flatMap(folder -> Stream.of(folder.getItems()))
                .<Object>map(item -> item.getImage()).toList());
    }

    private void mistake() throws Exception {
        sees(dialog, "./solver");
        button(dialog, "Run", true);
        List<Object> before = tabImages();
        type(dialog, "Time limit:", "30");
        sees(dialog, "ambiguous");
        sees(dialog, "Time limit: ");
        button(dialog, "Run", false);
        shoot("mistake");
        same(false, get(() -> all(dialog, Control.class).anyMatch(it -> text(it).contains("spec.time"))));
        List<Object> after = tabImages();
        same(before.subList(1, before.size()), after.subList(1, after.size()));
        same(false, before.get(0).equals(after.get(0)));
        type(dialog, "Time limit:", "5m");
        button(dialog, "Run", true);
    }

    private void preview() throws Exception {
        tab(dialog, "Preview");
        sees(dialog, "--time=00:05:00");
        shoot("preview-small");
        same(false, get(() -> all(dialog, Text.class).anyMatch(it -> it.getText().contains("rmproxy_report"))));
        click(dialog, "Show the whole script");
        sees(dialog, "rmproxy_report");
    }

    private Shell pressBrowse(String label) throws Exception {
        Control field = Screen.field(dialog, label);
        post(() -> {
            List<Control> siblings = List.of(field.getParent().getChildren());
            siblings.get(siblings.indexOf(field) + 1).notifyListeners(SWT.Selection, new Event());
        });
        return shell("Browse Campus");
    }

    private void browse() throws Exception {
        Site.asUser("mkdir -p 'store/my tools' && cp solver 'store/my tools/mesher' && ln -s store shortcut");
        tab(dialog, "Application");
        Shell files = pressBrowse("Path:");
        for (String folder : List.of("shortcut|", "my tools|")) {
            select(files, folder);
            click(files, "OK");
        }
        select(files, "mesher|");
        close(files, "OK");
        sees(dialog, Site.HOME + "/shortcut/my tools/mesher");

        type(dialog, "Directory:", "~/store/absent");
        Shell folders = pressBrowse("Directory:");
        sees(folders, "my tools|");
        shoot("browse");
        type(folders, "Folder:", "/no/such");
        click(folders, "OK");
        sees(folders, "Hint");
        click(folders, "New Folder…");
        Shell name = shell("New Folder");
        type(name, "Name:", "case 1");
        close(name, "OK");
        sees(folders, "store/case 1");
        close(folders, "OK");
        shoot("application-small");
        type(dialog, "Arguments:", "");
        close(dialog, "Run");
        prints(console("shaped", "completed (exit code 0)"), "solving cube");
        same(Site.HOME + "/store/case 1", Site.slurm("shaped", "%Z"));
    }
}
