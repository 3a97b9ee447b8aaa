package rmproxy.eclipse.views;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.eclipse.swt.SWT;
import org.eclipse.swt.accessibility.AccessibleListener;
import org.eclipse.swt.graphics.Color;
import org.eclipse.swt.graphics.GC;
import org.eclipse.swt.graphics.Point;
import org.eclipse.swt.widgets.Canvas;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.ScrollBar;
import rmproxy.eclipse.protocol.Node;
import rmproxy.eclipse.ui.Ui;

/** One cell for each node, coloured by its state, with a dot where the user has a job. */
final class NodeMap {
    private enum Shade {
        IDLE(0xb7e1b0), MIXED(0xb3d4f5), ALLOCATED(0x6aa6e0), DRAINED(0xf3cf7a), DOWN(0xec8f87), UNKNOWN(0xcccccc);

        final Color color;

        Shade(int rgb) {
            color = new Color(rgb >> 16, rgb >> 8 & 0xff, rgb & 0xff);
        }

        static Shade of(Node node) {
            return Stream.of(values()).filter(it -> it.name().equalsIgnoreCase(node.state)).findFirst().orElse(UNKNOWN);
        }
    }

    private static final Color INK = new Color(0x1c, 0x2b, 0x3a);
    private static final int MARGIN = 6;
    private static final int GAP = 3;
    /** Up to this many nodes, cells are large and have text. */
    private static final int NAMED_NODES = 48;
    private static final int SMALL_CELL = 14;

    private final Canvas canvas;
    private List<Node> nodes = List.of();
    private List<Shade> shades = List.of();
    private Map<String, String> jobNames = Map.of();
    /** With its gap. */
    private Point cell = new Point(SMALL_CELL, SMALL_CELL);
    private int legendHeight;

    NodeMap(Composite parent) {
        canvas = new Canvas(parent, SWT.V_SCROLL | SWT.DOUBLE_BUFFERED);
        canvas.setBackground(parent.getDisplay().getSystemColor(SWT.COLOR_LIST_BACKGROUND));
        canvas.addPaintListener(event -> paint(event.gc));
        canvas.addListener(SWT.Resize, event -> arrange());
        canvas.getVerticalBar().addListener(SWT.Selection, event -> canvas.redraw());
        canvas.addListener(SWT.MouseMove, event -> canvas.setToolTipText(tipAt(event.x, event.y)));
        canvas.getAccessible().addAccessibleListener(AccessibleListener.getNameAdapter(
                event -> event.result = "Nodes: " + String.join(", ", legend().values())));
    }

    /** {@code names} says what to call each job that a node refers to. */
    void show(List<Node> listed, Map<String, String> names) {
        nodes = listed;
        shades = listed.stream().map(Shade::of).toList();
        jobNames = names;
        arrange();
    }

    private void arrange() {
        var gc = new GC(canvas);
        int line = gc.getFontMetrics().getHeight();
        legendHeight = line + 2 * MARGIN;
        cell = new Point(SMALL_CELL, SMALL_CELL);
        if (nodes.size() <= NAMED_NODES) {
            int widest = nodes.stream()
                    .mapToInt(node -> Math.max(gc.stringExtent(node.name).x + line, gc.stringExtent(usage(node)).x))
                    .max().orElse(0);
            cell = new Point(widest + 2 * MARGIN + GAP, 2 * line + 2 * MARGIN + GAP);
        }
        gc.dispose();
        int height = legendHeight + (nodes.size() + columns() - 1) / columns() * cell.y;
        int visible = Math.max(canvas.getClientArea().height, 1);
        ScrollBar bar = canvas.getVerticalBar();
        bar.setValues(bar.getSelection(), 0, Math.max(height, visible), visible, cell.y, visible);
        canvas.redraw();
    }

    private int columns() {
        return Math.max((canvas.getClientArea().width - 2 * MARGIN) / cell.x, 1);
    }

    private Map<Shade, String> legend() {
        var legend = new EnumMap<Shade, String>(Shade.class);
        shades.stream().collect(Collectors.groupingBy(shade -> shade, Collectors.counting()))
                .forEach((shade, count) -> legend.put(shade, count + " " + shade.name().toLowerCase(Locale.ROOT)));
        return legend;
    }

    private void paint(GC gc) {
        int top = -canvas.getVerticalBar().getSelection();
        int line = gc.getFontMetrics().getHeight();
        paintLegend(gc, top + MARGIN, line);
        gc.setForeground(INK);
        int columns = columns();
        int bottom = canvas.getClientArea().height;
        for (int index = Math.max((-top - legendHeight) / cell.y, 0) * columns; index < nodes.size(); index++) {
            Node node = nodes.get(index);
            int x = MARGIN + index % columns * cell.x;
            int y = top + legendHeight + index / columns * cell.y;
            if (y > bottom) {
                break;
            }
            gc.setBackground(shades.get(index).color);
            gc.fillRoundRectangle(x, y, cell.x - GAP, cell.y - GAP, 4, 4);
            gc.setBackground(INK);
            if (nodes.size() <= NAMED_NODES) {
                gc.drawString(node.name, x + MARGIN, y + MARGIN, true);
                gc.drawString(usage(node), x + MARGIN, y + MARGIN + line, true);
                if (!node.jobs.isEmpty()) {
                    gc.fillOval(x + cell.x - GAP - MARGIN - 8, y + MARGIN + line / 2 - 4, 8, 8);
                }
            } else if (!node.jobs.isEmpty()) {
                gc.fillOval(x + 3, y + 3, 5, 5);
            }
        }
    }

    private void paintLegend(GC gc, int y, int line) {
        int x = MARGIN;
        for (var entry : legend().entrySet()) {
            gc.setBackground(entry.getKey().color);
            gc.fillRoundRectangle(x, y + 2, line - 4, line - 4, 4, 4);
            gc.drawString(entry.getValue(), x + line, y, true);
            x += 2 * line + gc.stringExtent(entry.getValue()).x;
        }
        if (nodes.stream().anyMatch(node -> !node.jobs.isEmpty())) {
            gc.setBackground(gc.getForeground());
            gc.fillOval(x, y + line / 2 - 4, 8, 8);
            gc.drawString("your jobs", x + 14, y, true);
        }
    }

    private static String usage(Node node) {
        if (node.cpus == null) {
            return node.state;
        }
        return (node.cpusAllocated == null ? "" : node.cpusAllocated + "/") + node.cpus + " CPUs";
    }

    private String tipAt(int x, int y) {
        int down = y + canvas.getVerticalBar().getSelection() - legendHeight;
        int column = (x - MARGIN) / cell.x;
        int index = down / cell.y * columns() + column;
        if (down < 0 || x < MARGIN || column >= columns() || index >= nodes.size()) {
            return null;
        }
        Node node = nodes.get(index);
        var lines = new ArrayList<String>();
        lines.add(node.name + ": " + node.state + (node.reason == null ? "" : " (" + node.reason + ")"));
        lines.add(usage(node) + (node.memoryMib == null ? "" : ", " + node.memoryMib + " MiB")
                + (node.gpus == null || node.gpus == 0 ? "" : ", " + node.gpus + " GPUs"));
        addList(lines, "Queues", node.queues);
        addList(lines, "Features", node.features);
        addList(lines, "Your jobs", node.jobs.stream().map(job -> jobNames.getOrDefault(job, job)).toList());
        return Ui.literal(String.join("\n", lines));
    }

    private static void addList(List<String> lines, String title, List<String> values) {
        if (!values.isEmpty()) {
            lines.add(title + ": " + String.join(", ", values));
        }
    }
}
