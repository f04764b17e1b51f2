import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Map;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;

/** Arguments: a data folder that holds neo4j.conf, and the password of the user "neo4j". */
public class Neo4jServer {
    public static void main(String[] args) throws Exception {
        // Standard input closes however the parent ends, so no server outlives its tests.
        var watcher = new Thread(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (java.io.IOException closed) {
                closed.printStackTrace();
            }
            Runtime.getRuntime().halt(0);
        });
        watcher.setDaemon(true);
        watcher.start();

        Path folder = Path.of(args[0]);
        var service = new DatabaseManagementServiceBuilder(folder)
                .loadPropertiesFromFile(folder.resolve("neo4j.conf"))
                .build();

        var system = service.database("system");
        boolean firstStart = system.executeTransactionally(
                "SHOW USERS YIELD passwordChangeRequired", Map.of(),
                rows -> (Boolean) rows.next().get("passwordChangeRequired"));
        if (firstStart) {
            system.executeTransactionally(
                    "ALTER USER neo4j SET PASSWORD $password CHANGE NOT REQUIRED", Map.of("password", args[1]));
        }
        System.out.println("Neo4j is ready");
        watcher.join();
    }
}
