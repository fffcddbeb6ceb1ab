export default function Home() {
  return <h1>hello from nextjs</h1>;
}
