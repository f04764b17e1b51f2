<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Only a list of jars for the tests. Neo4j is under the GPL and is never shipped with Whilom. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>whilom</groupId>
  <artifactId>neo4j-for-tests</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>5.26.30</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
