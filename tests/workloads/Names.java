package demo.app;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.function.IntSupplier;

// Methods with every form of name, and a class that is unloaded. Run it with -Xcomp.
public class Names {
    public static class Plugin implements Runnable {
        public void run() {}
    }

    static int pick(long[][] table, String text) { return 1; }

    static int pick(List<String> list, boolean flag, double... rest) { return 2; }

    static int gr\u00f6\u00dfe\ud801\udc00() { return 3; }

    static void usePlugin() throws Exception {
        URL[] path = {Names.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            ((Runnable) loader.loadClass("demo.app.Names$Plugin").getConstructor().newInstance()).run();
        }
    }

    static void last() { System.exit(7); }

    public static void main(String[] args) throws Exception {
        IntSupplier lambda = () -> pick(null, "") + pick(null, true) + gr\u00f6\u00dfe\ud801\udc00();
        System.out.println(lambda.getAsInt() + " " + System.getProperty("mine"));
        usePlugin();
        for (int i = 0; i < 5; i++) {
            System.gc();
            Thread.sleep(50);
        }
        last();
    }
}
