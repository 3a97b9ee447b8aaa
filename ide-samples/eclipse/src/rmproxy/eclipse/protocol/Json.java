package rmproxy.eclipse.protocol;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.List;

/**
 * The protocol's JSON. Its types are classes with fields, since the Gson of Eclipse 4.26 cannot fill records.
 */
public final class Json {
    public static final Gson GSON =
            new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).create();

    private Json() {
    }

    /** An object of names and values in turn. Null values are left out. */
    public static JsonObject object(Object... pairs) {
        var object = new JsonObject();
        for (int index = 0; index < pairs.length; index += 2) {
            Object value = pairs[index + 1];
            if (value != null) {
                // Gson would drop the nulls inside JSON too, and in a spec they remove a field.
                object.add((String) pairs[index], value instanceof JsonElement json ? json : GSON.toJsonTree(value));
            }
        }
        return object;
    }

    public static <T> T read(JsonElement json, Class<T> type) {
        return GSON.fromJson(json, type);
    }

    /** The list that a result holds under {@code name}. */
    public static <T> List<T> list(JsonElement result, String name, Class<T[]> type) {
        return List.of(read(result.getAsJsonObject().get(name), type));
    }
}
