import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import rmproxy.eclipse.link.Complaints;

/** Checks that ssh's complaints mean what they mean to the other clients. Its argument is the file of cases. */
final class SharedCases {
    private SharedCases() {
    }

    public static void main(String[] arguments) throws IOException {
        String text = Files.readString(Path.of(arguments[0]));
        JsonArray cases = JsonParser.parseString(text).getAsJsonObject().getAsJsonArray("cases");
        for (JsonElement element : cases) {
            JsonObject each = element.getAsJsonObject();
            var complaints = new Complaints();
            each.get("said").getAsString().lines().forEach(complaints::add);
            String verdict = complaints.verdict(each.get("direct").getAsBoolean()).name();
            if (!verdict.equalsIgnoreCase(each.get("verdict").getAsString())) {
                throw new AssertionError(verdict + " for " + each);
            }
        }
        System.out.println("ok: " + cases.size() + " cases of ssh's complaints");
    }
}
