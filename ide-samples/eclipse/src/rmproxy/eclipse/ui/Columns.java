package rmproxy.eclipse.ui;

import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.TableColumnLayout;
import org.eclipse.jface.viewers.ArrayContentProvider;
import org.eclipse.jface.viewers.ColumnLabelProvider;
import org.eclipse.jface.viewers.ColumnWeightData;
import org.eclipse.jface.viewers.TableViewer;
import org.eclipse.jface.viewers.TableViewerColumn;
import org.eclipse.swt.SWT;
import org.eclipse.swt.graphics.Image;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.TableColumn;

/** A table whose columns show functions of its rows. */
public final class Columns<T> {
    private final Class<T> type;
    private final TableColumnLayout layout = new TableColumnLayout();
    private final TableViewer viewer;

    public Columns(Composite parent, int style, Class<T> type) {
        this.type = type;
        var holder = new Composite(parent, SWT.NONE);
        holder.setLayout(layout);
        GridDataFactory.fillDefaults().grab(true, true).hint(300, 120).applyTo(holder);
        viewer = new TableViewer(holder, style | SWT.FULL_SELECTION);
        viewer.setUseHashlookup(true);
        viewer.getTable().setHeaderVisible(true);
        viewer.setContentProvider(ArrayContentProvider.getInstance());
    }

    public TableViewer viewer() {
        return viewer;
    }

    /** Replaces the rows, and stays scrolled to where it is. */
    public void show(List<T> rows) {
        int top = viewer.getTable().getTopIndex();
        viewer.setInput(rows);
        viewer.getTable().setTopIndex(top);
    }

    public List<T> selection() {
        return Stream.of(viewer.getStructuredSelection().toArray()).map(type::cast).toList();
    }

    /** A null value is an empty cell. */
    public TableColumn add(String title, int weight, Function<T, Object> value) {
        return add(title, weight, value, row -> null);
    }

    public TableColumn add(String title, int weight, Function<T, Object> value, Function<T, Image> image) {
        var column = new TableViewerColumn(viewer, SWT.NONE);
        column.getColumn().setText(title);
        column.setLabelProvider(ColumnLabelProvider.createTextImageProvider(
                row -> Objects.toString(value.apply(type.cast(row)), ""), row -> image.apply(type.cast(row))));
        layout.setColumnData(column.getColumn(), new ColumnWeightData(weight, 40));
        return column.getColumn();
    }
}
